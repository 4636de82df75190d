"""A job's parameters: where their values come from, and the tokens in those that the definitions give."""

from collections.abc import Container, Mapping

from msgspec.structs import replace

from latchlog.engine.model.commands import Scalar, as_text
from latchlog.engine.model.definitions import Definitions, WorkflowJob
from latchlog.engine.model.entries import ParametersReset, ParametersResolved
from latchlog.engine.model.errors import Refused, suggestion, unknown
from latchlog.engine.model.records import Job
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.text.scope import Scope, scope_of
from latchlog.engine.rules.text.tokens import MOST_RESOLVED_CHARACTERS, expand, has_tokens, results_in


def parameters_for(
    definitions: Definitions, name: str, given: Mapping[str, Scalar], profile: str | None = None
) -> dict[str, str]:
    """The job's defaults, then its profile's values, then those given."""
    declared = definitions.jobs[name].parameters
    if not declared and not given and profile is None:
        return {}
    if profile is not None and profile not in definitions.profiles:
        raise unknown("profile", profile, definitions.profiles)
    for parameter in given:
        if parameter not in declared:
            raise Refused("invalid", f"{name} has no parameter {parameter[:256]!r}{suggestion(parameter, declared)}")
    parameters = {}
    for parameter, default in declared_parameters(definitions, name, profile).items():
        value = given.get(parameter, default)
        if value is None:
            raise Refused("invalid", f"{name} needs a value for its parameter {parameter}")
        parameters[parameter] = value if type(value) is str else as_text(value)
    return parameters


def declared_parameters(
    definitions: Definitions, name: str, profile: str | None, member: WorkflowJob | None = None
) -> Mapping[str, str | None]:
    """What the definitions say of each of a job's parameters: its default, its profile's value or its workflow's."""
    defaults = definitions.jobs[name].parameters
    if profile is None and member is None:
        return defaults
    preset = definitions.profiles[profile].parameters if profile in definitions.profiles else {}
    if member is not None:
        preset = preset | member.parameters
    return {each: preset.get(each, default) for each, default in defaults.items()}


def with_tokens(values: Mapping[str, str], literal: Container[str] = ()) -> tuple[str, ...]:
    names: tuple[str, ...] = ()
    for name, value in values.items():
        if has_tokens(value) and name not in literal:
            names += (name,)
    return names


def resolved(scope: Scope, values: Mapping[str, str], names: tuple[str, ...]) -> dict[str, str]:
    """Those of the named values that resolve in full and hold no secret.

    A value sees the others once they are resolved, so one that names itself means the property of that name.
    """
    known = {name: value for name, value in values.items() if name not in names}
    scope = replace(scope, parameters=known)
    left = dict.fromkeys(names)
    for _ in names:
        before = len(left)
        for name in list(left):
            if any(other != name and f"[[{other}]]" in values[name] for other in left):
                continue
            expansion = expand(values[name], scope)
            text = expansion.text
            if isinstance(text, str) and not expansion.unresolved and len(text) <= MOST_RESOLVED_CHARACTERS:
                known[name] = text
                del left[name]
        if len(left) == before:
            break
    return {name: known[name] for name in names if name in known}


def resolve_parameters(d: Decision, job: Job, *, starting: bool = False) -> None:
    """Resolves the tokens in a job's parameters: when it is made, and at its start for those that had no value.

    Results are read only at the start, or for its approval, since their jobs may run again until then.
    """
    scope = scope_of(d.state, d.now, job, finished=d.finished if starting else None)
    if values := resolved(scope, job.parameters, job.unresolved):
        d.emit(ParametersResolved, job.id, values)


def reset_parameters(d: Decision, job: Job, *changed: str) -> None:
    """Puts the tokens back in the parameters that read a result, or are made from those or from the `changed` ones."""
    defaults = job.defaults or {}
    names = [*changed, *(name for name, value in defaults.items() if any(results_in(value)))]
    for name in names:
        names += [other for other, value in defaults.items() if f"[[{name}]]" in value and other not in names]
    if resolved_ones := tuple(name for name in names if name in defaults and name not in job.unresolved):
        d.emit(ParametersReset, job.id, resolved_ones)
