"""Turns a launch into the command lines and variables of its processes."""

import os
import re
import shutil
from collections.abc import Sequence
from functools import cache, lru_cache
from urllib.parse import quote, unquote_to_bytes

from msgspec import json

from latchlog.adapters.tasks.interpreter import module_command
from latchlog.adapters.tasks.keeper.spawning import Account
from latchlog.adapters.tasks.keeper_protocol import STOPPED_EARLY, Call, ProcessSpec, WorkerSpec
from latchlog.engine.model.definitions import AppCode
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.model.launches import Launch, TaskContext, TaskLaunch
from latchlog.engine.model.records import Resolved, TakenEvent
from latchlog.engine.ports import Vault
from latchlog.engine.rules.text.variables import fill_template

# With these, a command that fails anywhere in `run` text, in a pipe too, fails the task.
BASH_OPTIONS = ("-e", "-o", "pipefail", "-c", "--")
# Or Python keeps what a script prints in a buffer, which is lost in a kill.
UNBUFFERED = {"PYTHONUNBUFFERED": "1"}

_FORK_SERVER = tuple(map(os.fsencode, module_command("programs.fork_server")))
_USUAL_FOLDERS = ("/usr/local/bin", "/usr/bin", "/bin")
_STORE_CREDENTIALS = frozenset(
    b"PGPASSWORD PGPASSFILE PGSERVICE PGSERVICEFILE PGSSLCERT PGSSLKEY PGSSLPASSWORD"
    b" NATS_CREDS NATS_JWT NATS_NKEY NATS_PASSWORD NATS_SEED NATS_TOKEN".split()
)


def inheritable_environment() -> dict[bytes, bytes]:
    """The engine's environment without its own settings and credentials."""
    return {
        name: value
        for name, value in os.environb.items()
        if name and not name.startswith(b"LATCHLOG_") and name not in _STORE_CREDENTIALS
    }


def reveal_env(launch: Launch, task: TaskLaunch, vault: Vault, environment: dict[bytes, bytes]) -> dict[str, str]:
    """The task's `env`, with its secrets and the variables that it inherits from `environment` filled in."""
    if launch.error:  # Every kind of task comes through here.
        raise LatchlogError(launch.error)
    if not task.env:
        return {}
    env = task.env
    if task.templates:
        inherited = Account(launch.run_as, environment).environment
        env = env | {name: _filled(name, env[name], inherited) for name in task.templates}
    return {name: vault.reveal(value) for name, value in env.items()}


def _filled(name: str, template: Resolved, inherited: dict[bytes, bytes]) -> Resolved:
    def look_up(variable: str) -> str:
        if variable.encode() not in inherited:
            raise LatchlogError(
                f"env {name} uses ${variable}, which is not set in the environment that tasks inherit;"
                " write $$ for a dollar, or a token for a parameter"
            )
        return os.fsdecode(inherited[variable.encode()])

    return fill_template(template, look_up)


def task_context(launch: Launch, env: dict[str, str], events: tuple[TakenEvent, ...]) -> TaskContext:
    return TaskContext(
        job_id=launch.job,
        job_name=launch.definition,
        date=launch.date,
        directory=launch.directory,
        parameters=dict(launch.parameters),
        env=env,
        events=events,
    )


def prepare_call(launch: Launch, vault: Vault, environment: dict[bytes, bytes]) -> Call | None:
    """The launch as a call in a warm worker, if it is one of an App's functions. A pipe needs its own processes."""
    task = launch.tasks[0]
    if task.spec.app is None or len(launch.tasks) > 1 or launch.stopped:
        return None
    module, _, function = (task.spec.python or "").partition(":")
    context = task_context(launch, reveal_env(launch, task, vault, environment), launch.events)
    return Call(_workers_for(task.spec.app, module), function, json.encode(context))


@lru_cache(maxsize=1024)
def _workers_for(code: AppCode, module: str) -> WorkerSpec:
    argv = [*module_command("programs.app_worker"), code.path, module]
    return WorkerSpec(argv=tuple(map(os.fsencode, argv)), version=code.version)


def prepare(launch: Launch, task: TaskLaunch, vault: Vault, environment: dict[bytes, bytes]) -> ProcessSpec:
    if launch.stopped:
        raise LatchlogError(STOPPED_EARLY)
    spec = task.spec
    shown_file, real_file = event_file(launch.events)
    env = reveal_env(launch, task, vault, environment)
    variables: dict[str, str | bytes] = {
        **UNBUFFERED,
        **launch.parameters,
        **{name: value.replace(shown_file, real_file) for name, value in env.items()},
        "LATCHLOG_JOB_ID": str(launch.job),
        "LATCHLOG_JOB_NAME": launch.definition,
        "LATCHLOG_DATE": launch.date.isoformat(),
        "LATCHLOG_EVENT_FILE": real_file,
        "LATCHLOG_EVENT_COMMENT": next((event.comment for event in launch.events if event.comment), ""),
        "LATCHLOG_EVENTS": json.encode(launch.events),
    }
    partial_file = None
    if spec.python is not None:
        argv = [*module_command("programs.python_task"), spec.python, *([spec.app.path] if spec.app else [])]
        variables["LATCHLOG_CONTEXT"] = json.encode(task_context(launch, env, ()))
    elif spec.download is not None:
        url, to = task.arguments or ()
        if not isinstance(to, str):
            raise LatchlogError("a download's `to` cannot hold a secret")
        destination = os.path.join(launch.directory, to)
        partial_file = os.fsencode(os.path.join(os.path.dirname(destination), f".latchlog-{task.id}.part"))
        limits = [str(spec.max_size), str(spec.timeout.total_seconds())]
        argv = [*module_command("programs.download"), destination, os.fsdecode(partial_file), *limits]
        # Anyone can read a command line.
        variables["LATCHLOG_DOWNLOAD_URL"] = _download_url(url, vault)
    elif isinstance(spec.run, str):
        # Not the task's own PATH, which need not have a shell on it. Another user may not reach the engine's.
        search_path = b"" if launch.run_as else environment.get(b"PATH", b"")
        argv = [*(spec.shell or (_find_bash(search_path), *BASH_OPTIONS)), spec.run]
    elif task.arguments:
        argv = [vault.reveal(argument).replace(shown_file, real_file) for argument in task.arguments]
    else:
        raise LatchlogError("it has no program to run")
    return ProcessSpec(
        id=task.id,
        argv=[os.fsencode(argument) for argument in argv],
        env={os.fsencode(name): os.fsencode(value) for name, value in variables.items()},
        worker=spec.run is None,
        partial_file=partial_file,
        fork_server=() if spec.python is None else _FORK_SERVER,
    )


@cache
def _find_bash(search_path: bytes) -> str:
    folders = [*os.fsdecode(search_path).split(":"), *_USUAL_FOLDERS]
    found = shutil.which("bash", path=":".join(filter(os.path.isabs, folders)))
    if found is None:
        raise LatchlogError("`run` text needs bash, which this machine lacks; install it, or set `shell: [sh, -ec]`")
    return found


def _download_url(url: Resolved, vault: Vault) -> str:
    """Fills in the URL's secrets as they are, since one may be a whole URL or a signed query.

    One before the `@` is percent-encoded, or a `/` in a password would end the host's name early."""
    pieces = (url,) if isinstance(url, str) else url
    revealed = ""
    for index, piece in enumerate(pieces):
        text = vault.reveal((piece,))
        rest = "".join(each for each in pieces[index:] if isinstance(each, str))
        is_login = re.fullmatch(r"\w+://[^/?#]*", revealed) and re.match(r"[^/?#]*@", rest)
        revealed += quote(text, safe=":") if is_login and not isinstance(piece, str) else text
    return revealed


def event_file(events: Sequence[TakenEvent]) -> tuple[str, str]:
    """The path as the log shows it and as it really is. They differ for a name that is not UTF-8."""
    for event in events:
        if isinstance(event.data, dict) and isinstance(shown := event.data.get("path"), str):
            raw_path = event.data.get("raw_path")
            real = unquote_to_bytes(raw_path) if isinstance(raw_path, str) else b""
            return shown, os.fsdecode(real) if real.decode(errors="replace") == shown else shown
    return "", ""
