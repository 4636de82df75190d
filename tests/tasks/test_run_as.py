import os
import pwd
import tempfile
from pathlib import Path

import pytest

from tests.tasks.harness import UNTIL_GO, Site, is_alive
from tests.waiting import until

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change user")


@pytest.fixture
async def site():
    """Under a folder that anyone may enter, so that only the spool's own mode protects it."""
    with tempfile.TemporaryDirectory(dir="/tmp") as root:
        os.chmod(root, 0o755)
        site = Site(Path(root))
        site.directory.chmod(0o777)
        yield site
        site.go()
        await until(site.keeper_is_gone)


async def test_the_environment_is_minimal(site, monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", "engine's")
    user = pwd.getpwuid(os.geteuid())
    launch = site.launch('echo "$USER $HOME $REGION $CLOUD_KEY"', run_as=user.pw_name, parameters={"REGION": "EU"})
    async with site.runner() as runner:
        await site.run(runner, launch)
    assert site.output(launch).decode() == f"{user.pw_name} {user.pw_dir} EU \n"


@as_root
async def test_the_user_can_describe_its_end_but_not_read_the_spool(site, runner):
    script = f"""
        id -u; id -g; id -G > /dev/stderr
        ls {site.spool} 2> /dev/null || echo private
        echo "$LATCHLOG_DESCRIPTION_FILE" > "$LATCHLOG_DESCRIPTION_FILE"
        echo rows=3 > "$LATCHLOG_RESULT_FILE"
    """
    launch = site.launch(script, run_as="nobody")
    ended = await site.run(runner, launch)
    user = pwd.getpwnam("nobody")
    uid, gid, *groups, spool = site.output(launch).decode().split()
    assert (int(uid), int(gid), spool) == (user.pw_uid, user.pw_gid, "private")
    assert "0" not in groups
    assert ended.result == {"rows": "3"}
    assert not Path(ended.description).parent.exists()


@as_root
@pytest.mark.parametrize("command", ["ln -sf ../private", "ln -f own", "rm -f", "mv own"])
async def test_the_user_cannot_replace_the_description_file(site, runner, command):
    launch = site.launch(f': > own; {command} "$LATCHLOG_DESCRIPTION_FILE"', run_as="nobody")
    ended = await site.run(runner, launch)
    assert (ended.exit_code, ended.description) == (1, None)


@as_root
async def test_the_users_task_can_be_killed(site, runner):
    launch = site.launch(f"echo $$ > pid; {UNTIL_GO}", run_as="nobody")
    runner.launch(launch)
    pid = await site.pid_in("pid")
    runner.stop(launch.tasks[0].id)
    assert (await site.ended(launch)).exit_code == 143
    assert not is_alive(pid)


@pytest.mark.skipif(os.geteuid() == 0, reason="root can change user")
async def test_an_engine_that_is_not_root_says_so(site, runner):
    assert "runs as root" in (await site.run(runner, site.launch("true", run_as="root"))).error
