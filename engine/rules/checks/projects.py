"""Checks one project's definitions together with those of the others, which it may use."""

from collections.abc import Iterable

from msgspec.structs import replace

from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import InvalidDefinitions, Problem
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.naming import mentions
from latchlog.engine.model.projects import DEFAULT_PROJECT, SECTIONS, SETTINGS, check_project_name
from latchlog.engine.rules.checks import check
from latchlog.engine.rules.definitions.projects import refuse_what_others_own
from latchlog.projections.projects import definitions_of, project_of, with_project
from latchlog.projections.state import State


def definitions_only(state: State) -> State:
    """A copy of what `check_project` reads, so that it can run beside the engine."""
    return State(
        definitions=state.definitions,
        definitions_position=state.definitions_position,
        projects=dict(state.projects),
        calendar_changes=dict(state.calendar_changes),
    )


def check_project(
    state: State, project: str, definitions: Definitions, limits: Limits, *, may_read_others: bool = True
) -> list[Problem]:
    """Returns the project's warnings. Raises `InvalidDefinitions` if it is unsound, or would make another so.

    Unless the caller `may_read_others`, it learns nothing of what they wrote."""
    check_project_name(project)
    refuse_what_others_own(state, project, definitions)
    own, harm = [], {}
    for problem in check(with_project(state, project, definitions), limits):
        owner = _owner(state, project, problem)
        if owner == project:
            own.append(problem)
        elif not problem.warning:
            harm[problem] = owner
    errors = [problem for problem in own if not problem.warning]
    if harm:
        # An upgrade may bring checks that another project fails already. That is for its own next apply.
        already = {problem.path for problem in check(state.definitions, limits) if not problem.warning}
        harm = {problem: owner for problem, owner in harm.items() if problem.path not in already}
        if may_read_others:
            errors += [
                replace(problem, message=f"this would break the project {owner!r}: {problem.message}")
                for problem, owner in harm.items()
            ]
        elif harm:
            errors.append(_in_own_terms(harm, before=definitions_of(state, project), after=definitions))
    if errors:
        raise InvalidDefinitions(errors)
    return own


def _in_own_terms(harm: Iterable[Problem], *, before: Definitions, after: Definitions) -> Problem:
    """Names only what the applying project changes. The problems' texts and paths quote the others' definitions."""
    messages = "\n".join(problem.message for problem in harm)
    used = [
        f"{section}.{name}"
        for section in SECTIONS
        for name, spec in getattr(before, section).items()
        if getattr(after, section).get(name) != spec and mentions(messages, name)
    ]
    what = ", ".join(used) or "something that it changes"
    return Problem(f"this would break another project, which uses {what}; an admin's dry run shows how")


def _owner(state: State, project: str, problem: Problem) -> str:
    """The project that a problem lies in. What is not in force yet is the applying project's."""
    section, name = map(str, (*problem.path, "", "")[:2])
    if section in SETTINGS:
        return DEFAULT_PROJECT
    return project_of(state, section, name) if name in getattr(state.definitions, section, ()) else project
