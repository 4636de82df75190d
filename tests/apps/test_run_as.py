"""An App's job with `run_as`. Workers import this module."""

import os
import pwd

import latchlog

USER = pwd.getpwuid(os.geteuid()).pw_name
app = latchlog.App()


@app.job
def plain() -> tuple[int, str | None]:
    return os.getpid(), os.environ.get("CLOUD_KEY")


@app.job(run_as=USER)
def as_user() -> tuple[int, str | None]:
    return plain()


async def test_it_has_a_worker_of_its_own_without_the_engines_environment(folder, monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", "engine's")
    async with latchlog.open("home", definitions=app) as engine:
        plain_pid, plain_key = await engine.run(plain)
        users_pid, users_key = await engine.run(as_user)
    assert (plain_key, users_key) == ("engine's", None)
    assert plain_pid != users_pid
