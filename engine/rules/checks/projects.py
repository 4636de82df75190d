"""Checks one project's definitions together with those of the others, which it may use."""

from msgspec.structs import replace

from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import InvalidDefinitions, Problem
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.projects import DEFAULT_PROJECT, SETTINGS, check_project_name
from latchlog.engine.rules.checks import check
from latchlog.engine.rules.definitions.projects import refuse_what_others_own
from latchlog.projections.projects import project_of, with_project
from latchlog.projections.state import State


def definitions_only(state: State) -> State:
    """A copy of what `check_project` reads, so that it can run beside the engine."""
    return State(
        definitions=state.definitions,
        definitions_position=state.definitions_position,
        projects=dict(state.projects),
        calendar_changes=dict(state.calendar_changes),
    )


def check_project(state: State, project: str, definitions: Definitions, limits: Limits) -> list[Problem]:
    """Returns the project's warnings. Raises `InvalidDefinitions` if it is unsound, or would make another so."""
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
        errors += [
            replace(problem, message=f"this would break the project {owner!r}: {problem.message}")
            for problem, owner in harm.items()
            if problem.path not in already
        ]
    if errors:
        raise InvalidDefinitions(errors)
    return own


def _owner(state: State, project: str, problem: Problem) -> str:
    """The project that a problem lies in. What is not in force yet is the applying project's."""
    section, name = map(str, (*problem.path, "", "")[:2])
    if section in SETTINGS:
        return DEFAULT_PROJECT
    return project_of(state, section, name) if name in getattr(state.definitions, section, ()) else project
