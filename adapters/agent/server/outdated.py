"""Works with an agent of the first release, which may go on running after the engine is upgraded."""

import os

from msgspec.structs import replace

from latchlog.adapters.agent.protocol import AGENT_VERSION, Hello, Orders
from latchlog.adapters.tasks.masking import all_forms, secret_bytes
from latchlog.engine.model.entries import UNSTAMPED, TroubleReported
from latchlog.projections.agents import agent_subject

OUTDATED = "agent_outdated"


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
    # It masks every value that it is sent, but only byte for byte.
    forms = map(os.fsdecode, all_forms(secret_bytes(orders.secrets.values())))
    masked = {f"form-{number}": form for number, form in enumerate(forms) if form.isprintable()}
    return replace(orders, secrets=orders.secrets | masked)
