"""The key that a wait names for itself, in place of its job's or run's."""

from msgspec.structs import replace

from latchlog.engine.model.command_checks import check_key
from latchlog.engine.model.definitions import Definitions, Wait
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.limits import DEFAULT_LIMITS
from latchlog.engine.model.records import Job, Run
from latchlog.engine.rules.parameters import resolved
from latchlog.engine.rules.text.scope import Scope
from latchlog.engine.rules.text.tokens import expand
from latchlog.engine.rules.time.date_keys import stored_key


def has_key_to_resolve(waiter: Job | Run, wait: Wait) -> bool:
    return wait.key is not None and wait.event not in (*waiter.taken, *waiter.excused, *(waiter.wait_keys or ()))


def resolved_key(scope: Scope, wait: Wait) -> str:
    """Raises `Refused` unless the wait's key comes out as one that its event could be raised with."""
    job = scope.job
    if job is not None and job.unresolved:
        known = {name: value for name, value in job.parameters.items() if name not in job.unresolved}
        scope = replace(scope, parameters=known | resolved(scope, job.parameters, job.unresolved))
    expansion = expand(wait.key or "", scope)
    if expansion.unresolved:
        raise Refused("invalid", f"{expansion.unresolved[0][:80]} has no value")
    if not isinstance(expansion.text, str):
        raise Refused("invalid", "a key is logged, so it cannot hold a secret")
    return checked_key(scope.state.definitions, wait.event, expansion.text)


def checked_key(definitions: Definitions, event: str, key: str) -> str:
    check_key(key, DEFAULT_LIMITS)
    return stored_key(definitions, event, key)
