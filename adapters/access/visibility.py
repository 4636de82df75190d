"""The definitions in force, as a deployer may know them.

Its apply is checked beside these first. What is left out can't shape the answer, so a right guess at a name gets the
same answer as a wrong one, whatever kind of reference holds it.
"""

from msgspec.structs import replace

from latchlog.adapters.access.roles import Caller
from latchlog.engine.model.definitions import Calendar, Definitions
from latchlog.engine.model.errors import Problem
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.projects import SECTIONS
from latchlog.engine.rules.checks import check
from latchlog.engine.rules.checks.report import UnknownName
from latchlog.engine.rules.firing.confinement import RUNNING
from latchlog.engine.rules.text.scope import is_within
from latchlog.projections.projects import with_project
from latchlog.projections.state import State


def visible_definitions(own: Definitions, deployer: Caller, state: State) -> Definitions:
    """Its own definitions, with those of other projects that it may refer to."""
    assert deployer.project is not None
    everything = with_project(state, deployer.project, own)
    sections = {section: dict(getattr(own, section)) for section in SECTIONS}
    for section in set(SECTIONS) - set(RUNNING):
        specs = getattr(everything, section)
        sections[section] |= {name: spec for name, spec in specs.items() if is_within(deployer.known_globs, name)}
    # A token that counts working days is ambiguous beside two calendars, whoever may see them.
    hidden = len(everything.calendars) - len(sections["calendars"])
    sections["calendars"] |= {f"(hidden {number})": Calendar() for number in (1, 2)[:hidden]}
    return replace(everything, **sections)


def visible_problems(own: Definitions, deployer: Caller, state: State, limits: Limits) -> list[Problem]:
    """The errors and warnings that lie in its own definitions. They tell of no hidden name, so need no redacting."""
    places = {(section, name) for section in SECTIONS for name in getattr(own, section)}
    found = check(visible_definitions(own, deployer, state), limits)
    problems = [problem for problem in found if problem.path[:2] in places]
    if any(isinstance(problem, UnknownName) for problem in problems):
        globs = ", ".join(deployer.known_globs)
        remedy = "an admin grants more with `latchlog token create --use`"
        problems.append(Problem(f"the token {deployer.name} can refer only to names that match {globs}; {remedy}"))
    return problems
