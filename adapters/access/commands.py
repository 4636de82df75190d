"""Which commands a caller may give."""

from typing import Any

from msgspec.structs import replace

from latchlog.adapters.access.roles import Caller, Permission
from latchlog.engine.log.filtering import names_of
from latchlog.engine.log.reading import entries_at
from latchlog.engine.model.commands import (
    COMMAND_TYPES,
    AcknowledgeAlert,
    Command,
    DeleteProperty,
    JobAction,
    RaiseEvent,
    RescheduleJob,
    RestartJob,
    SetProperty,
    WithdrawEvent,
)
from latchlog.engine.model.entries import AlertRaised
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.naming import is_id
from latchlog.engine.model.records import Secret
from latchlog.engine.ports import LogReader
from latchlog.engine.reads.scope import TokenScope
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.firing.confinement import SECTION_OF
from latchlog.engine.runtime.host import Runtime
from latchlog.projections.state import State

# The fields of commands that name something in the engine. Each must be within a caller's scope.
_NAME_FIELDS = (*SECTION_OF, "agent")


async def deny_forbidden(runtime: Runtime, caller: Caller, commands: list[Any]) -> dict[int, Refused]:
    """Gives a refusal for each forbidden command, by index. A scoped caller's commands are pinned in place."""
    if caller.role == "admin" or (not caller.scope and set(map(type, commands)) == {RaiseEvent}):
        return {}
    state = runtime.state
    given = [(i, each) for i, each in enumerate(commands) if type(each) is not Refused]
    denials = {i: denial for i, each in given if (denial := _by_role(state, caller, each))}
    if caller.scope:
        scope = TokenScope(caller.scope, caller.name)
        subjects = {}
        for i, each in given:
            if i not in denials:
                commands[i] = _pinned(state, each, caller.scope)
                if (
                    isinstance(each, RestartJob)
                    and (each.downstream or each.new_events)
                    and (denial := _deny_downstream(runtime, scope, commands[i]))
                ):
                    denials[i] = denial
                subjects[i] = _subjects(commands[i])
        names = await names_of(runtime.log, {id for each in subjects.values() for id in each if isinstance(id, int)})
        for i, each in subjects.items():
            if isinstance(commands[i], AcknowledgeAlert):
                named = [await _definition_of_alert(runtime.log, commands[i].id)]
            else:
                named = [names.get(subject) if isinstance(subject, int) else subject for subject in each]
            if not (named and all(name and scope.allows(name) for name in named)):
                denials[i] = scope.denial(" ".join([commands[i].type, *(str(s)[:256] for s in each)]))
    return denials


def possible_commands(caller: Caller) -> list[str]:
    """The types of command that the caller may give. A scope rules out those that name nothing to hold against it."""
    return [
        name
        for name, kind in COMMAND_TYPES.items()
        if caller.may(_permission_for(kind)) and (not caller.scope or _names_something(kind))
    ]


def _names_something(kind: type[Command]) -> bool:
    return kind is AcknowledgeAlert or not set(_NAME_FIELDS).isdisjoint(kind.__struct_fields__)


def _permission_for(kind: type[Command]) -> Permission:
    return "raise" if kind is RaiseEvent else "command"


def _by_role(state: State, caller: Caller, command: Command) -> Refused | None:
    if not caller.may(needs := _permission_for(type(command))):
        return caller.denial(f"the command {command.type}", needs)
    # Whether a name outside its scope is a secret's is none of its business.
    if isinstance(command, SetProperty | DeleteProperty) and TokenScope(caller.scope).allows(command.name):
        is_secret = getattr(command, "secret", False) or isinstance(state.properties.get(command.name), Secret)
        if is_secret and not caller.may("administer"):
            return Refused("denied", f"only an admin may set, replace or delete a secret such as {command.name}")
    return None


def _deny_downstream(runtime: Runtime, scope: TokenScope, command: RestartJob) -> Refused | None:
    if isinstance(command.job, str):
        return scope.deny_restart_by_name(command)
    try:
        scope.require_restart(Decision(runtime.state, runtime.history), command)
    except Refused:
        return scope.denial(f"job.restart {command.job} in a way that reaches other jobs of its run")
    return None


def _pinned(state: State, command: Command, scope: tuple[str, ...]) -> Command:
    """Has the rules act on what was checked: settles a restart's reach, and whether digits are an id or a name."""
    if isinstance(command, RestartJob | RescheduleJob):
        command = replace(command, token_scope=scope)
    if isinstance(command, JobAction) and isinstance(job := command.job, str):
        return replace(command, job=int(job)) if is_id(job) and job not in state.definitions.jobs else command
    return command


def _subjects(command: Command) -> list[str | int]:
    if type(command) is RaiseEvent:
        return [command.event]
    named = [value for field in _NAME_FIELDS if (value := getattr(command, field, None)) not in (None, "")]
    if isinstance(command, WithdrawEvent | AcknowledgeAlert) and command.id is not None:
        named.append(command.id)
    return named


async def _definition_of_alert(log: LogReader, id: int) -> str | None:
    """The name by which a scope is shown an alert. It comes from the log, so that a retry finds a closed alert too."""
    for raised in await entries_at(log, [id]):
        if isinstance(raised, AlertRaised):
            if raised.about is not None:
                return raised.about.partition(".")[2]
            if is_id(job := raised.subject.removeprefix("job:")):
                return (await names_of(log, [int(job)])).get(int(job))
    return None
