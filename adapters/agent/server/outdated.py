"""Works with an agent of the first release, which may go on running after the engine is upgraded."""

import os

from msgspec.structs import replace

from latchlog.adapters.agent.protocol import AGENT_VERSION, Hello, Orders
from latchlog.adapters.tasks.command_lines import BASH_OPTIONS, UNBUFFERED
from latchlog.adapters.tasks.masking.masker import all_forms, secret_bytes
from latchlog.engine.model.entries import UNSTAMPED, TroubleReported
from latchlog.engine.model.launches import Launch, TaskLaunch
from latchlog.engine.model.records import Secret
from latchlog.projections.agents import agent_subject

OUTDATED = "agent_outdated"
# The one way to make it fail a task, with a reason, is a secret that could not be read.
_REFUSAL = Secret(name="outdated", version="outdated")
_REFUSAL_TEXT = "its env uses $NAME, which the agent is too old to fill in; upgrade the agent"
_APP_REFUSAL = Secret(name="outdated", version="outdated-app")
_APP_REFUSAL_TEXT = "it is a function of an App, which the agent is too old to call; upgrade the agent"
_PRIVATE_REFUSAL = Secret(name="outdated", version="outdated-private")
_PRIVATE_REFUSAL_TEXT = "it took a private event, which the agent is too old to keep erasable; upgrade the agent"


def version_report(name: str, hello: Hello) -> TroubleReported:
    """Opens the alert about an outdated agent, or closes it."""
    text = (
        f"the agent {name} on {hello.machine} runs an earlier version, which doesn't cap its output, takes some"
        " temporary files for arrivals, and can't fill in $NAME in env; upgrade it"
    )
    is_outdated = hello.version < AGENT_VERSION
    return TroubleReported(*UNSTAMPED, kind=OUTDATED, subject=agent_subject(name), text=text if is_outdated else None)


def for_first_release(orders: Orders) -> Orders:
    """Puts orders in terms that it understands, so that its tasks get as many of the protections as they can."""
    if not orders.launches:
        return orders
    # It masks every value that it is sent, but only byte for byte.
    forms = map(os.fsdecode, all_forms(secret_bytes(orders.secrets.values())))
    masked = {f"form-{number}": form for number, form in enumerate(forms) if form.isprintable()}
    return replace(
        orders,
        launches=[_readable(launch) for launch in orders.launches],
        secrets=orders.secrets | masked,
        unreadable=orders.unreadable
        | {
            _PRIVATE_REFUSAL.version: _PRIVATE_REFUSAL_TEXT,
            _REFUSAL.version: _REFUSAL_TEXT,
            _APP_REFUSAL.version: _APP_REFUSAL_TEXT,
        },
    )


def _readable(launch: Launch) -> Launch:
    tasks = tuple(map(_spelt_out, launch.tasks))
    if launch.key_ids:
        refused = tuple(replace(task, env={"OUTDATED": (_PRIVATE_REFUSAL,)}) for task in tasks)
        return replace(launch, tasks=refused, events=())
    return replace(launch, tasks=tasks)


def _spelt_out(task: TaskLaunch) -> TaskLaunch:
    """It would give `run` text to sh, and can't read a task that has `shell` or `app`."""
    spec, arguments = task.spec, task.arguments
    env = (task.env or {}) | dict.fromkeys(task.templates, (_REFUSAL,))
    if spec.app is not None:
        env = {"APP": (_APP_REFUSAL,)}
    if isinstance(spec.run, str):
        arguments = command = (*(spec.shell or ("bash", *BASH_OPTIONS)), spec.run)
        spec = replace(spec, run=command)
    if spec.run is not None:
        env = UNBUFFERED | env
    return replace(task, spec=replace(spec, shell=None, app=None), arguments=arguments, env=env)
