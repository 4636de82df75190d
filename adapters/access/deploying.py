"""What a deployer may define. Definitions are code, so every key is listed here, and one that is not is refused.

What is written out is judged now. What a token or an expression comes to is judged as it runs, by the `scope` that each
job, workflow, event and schedule is given here: see `engine/rules/firing/confinement.py`.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from msgspec import NODEFAULT, json
from msgspec.structs import FieldInfo, fields, replace

from latchlog.adapters.access.roles import Caller
from latchlog.adapters.access.visibility import visible_definitions
from latchlog.engine.log.redaction import Redactor, redactor_for
from latchlog.engine.model import definitions as m
from latchlog.engine.model.commands import BaseCommand, Command
from latchlog.engine.model.errors import InvalidDefinitions, Problem, Refused
from latchlog.engine.model.projects import SECTIONS
from latchlog.engine.rules.checks.report import ProblemReport
from latchlog.engine.rules.firing.confinement import RUNNING, is_confinable, names_in
from latchlog.engine.rules.text.expressions import computes_a_name
from latchlog.engine.rules.text.scope import is_within
from latchlog.engine.rules.text.tokens import TOKEN, has_tokens
from latchlog.engine.rules.text.walking import KeyPath
from latchlog.projections.projects import project_of
from latchlog.projections.state import State

_SCOPED = ("events", *RUNNING)
_LABELS = "description owner tags"
_DAYS = "days month_days months dates calendar workday non_working every_weeks starting"

# The keys that reach nothing by themselves, or only the machine that the job's `agent` names. Whether they may refer to
# another project's event, queue or calendar is for `visibility.py`. What these keys hold is looked at in turn.
_HARMLESS: dict[type, str] = {
    m.Definitions: "properties calendars windows queues resources agent_groups "
    "events jobs profiles workflows schedules",
    m.Calendar: "market country holidays not_holidays weekend",
    m.Window: "open excluded timezone",
    m.Opening: f"{_DAYS} start until",
    m.WindowCondition: "name state timezone",
    m.QueueDefinition: "limit window",
    m.Resource: "capacity",
    m.EventDefinition: f"{_LABELS} keyed raise_comment clear_comment require_raise_comment require_clear_comment "
    "on_clear expire_after files several_a_day expected private",
    m.Expected: f"{_DAYS} by",
    m.FileRule: "directory pattern move_to settle marker min_size key comment",
    m.JobDefinition: f"{_LABELS} phases parameters env directory run_as shell queue priority uses "
    "ok_exit_codes retries wait raises frequencies triggers calendar due approval in_order late_to_start_after "
    "latest_start_after planned_end planned_end_at late_to_finish_after max_run_time timeout",
    m.Wait: "event auto_submit clear_comment window key group",
    m.Raise: "status comment window data",
    m.Frequency: f"{_DAYS} name",
    m.Retries: "count delay backoff max_delay on",
    m.Trigger: "command status exit_description frequency",
    m.Comparison: "operator value end",
    m.Approval: "count by",
    m.Recipient: "target output",
    m.Phase: "name tasks execute clear_error enabled before after",
    m.PhaseStep: "blocking",
    m.Task: "run python app download to max_size timeout service input_from env ok_exit_codes shell",
    m.AppCode: "path version",
    m.Profile: "phases parameters",
    m.WorkflowDefinition: f"{_LABELS} properties on_completion wait raises calendar due in_order",
    m.WorkflowJob: "after parameters job for_each not_before due",
    m.After: "job outcome",
    m.ForEach: "job result parameter limit",
    m.Schedule: f"{_LABELS} {_DAYS} cron missed timezone parameters overlap clock_changes",
}
# Tokens are never resolved in these, so what looks like one is only text.
_VERBATIM = ("description", "properties", "parameter_types", "shell", "pattern", "when", "expression")


def require_own_project(caller: Caller, project: str) -> None:
    if project != caller.project:
        raise Refused("denied", f"the token {caller.name} applies only the project {caller.project!r}; name that one")


def confined(definitions: m.Definitions, deployer: Caller, state: State) -> m.Definitions:
    """Gives the definitions the deployer's scope, or refuses them with all that they may not reach."""
    review = _Review(definitions, deployer, state)
    if problems := review.problems():
        raise InvalidDefinitions(problems)
    scoped = {
        section: {name: replace(spec, scope=deployer.scope) for name, spec in getattr(definitions, section).items()}
        for section in _SCOPED
    }
    return replace(definitions, **scoped)


def redactor_of_apply(definitions: m.Definitions, deployer: Caller, state: State) -> Redactor:
    """Besides the names in force, the answer to an apply may hold its new ones, and other projects."""
    projects = {project for by_name in state.projects.values() for project in by_name.values()}
    new = (name for section in SECTIONS for name in getattr(definitions, section))
    return redactor_for(state, deployer.known_globs, (*new, *sorted(projects - {deployer.project})))


def is_classified(kind: type, key: str) -> bool:
    return key in _harmless_keys(kind) or (kind, key) in _JUDGED


class _Review:
    """Walks a project's definitions. Each method that judges a key yields what is wrong with it."""

    def __init__(self, definitions: m.Definitions, deployer: Caller, state: State) -> None:
        self._own = definitions
        self._deployer = deployer
        self._state = state
        self._visible = visible_definitions(definitions, deployer, state)
        self._report = ProblemReport()
        # What a token may name besides a property in the scope.
        self._parameters = {
            *(name for job in definitions.jobs.values() for name in job.parameters),
            *(name for workflow in definitions.workflows.values() for name in workflow.properties),
            *(name for schedule in definitions.schedules.values() for name in schedule.parameters),
        }

    def problems(self) -> list[Problem]:
        for section in SECTIONS:
            for name in getattr(self._own, section):
                self._note((section, name), self._in_scope(name))
        for name, members in self._own.agent_groups.items():
            self._note(("agent_groups", name), self._group(name, members))
        self._walk(self._own, (), has_live_tokens=True)
        return self._report.problems

    def _note(self, path: KeyPath, faults: Iterator[str]) -> None:
        for fault in faults:
            self._report.error(path, fault)

    def _walk(self, value: Any, path: KeyPath, has_live_tokens: bool) -> None:
        if isinstance(value, str):
            if has_live_tokens:
                self._note(path, self._tokens(value))
        elif isinstance(value, dict | tuple | list):
            for step, item in value.items() if isinstance(value, dict) else enumerate(value):
                self._walk(item, (*path, step), has_live_tokens)
        elif isinstance(value, BaseCommand):
            self._note(path, self._command(value))  # type: ignore[arg-type]
            for field in _fields_of(type(value)):
                self._walk(getattr(value, field.name), (*path, field.name), has_live_tokens)
        elif isinstance(value, m.Definition):
            self._walk_keys(value, path)

    def _walk_keys(self, spec: m.Definition, path: KeyPath) -> None:
        kind = type(spec)
        for field in _fields_of(kind):
            value = getattr(spec, field.name)
            place = (*path, field.encode_name)
            if judge := _JUDGED.get((kind, field.name)):
                self._note(place, judge(self, spec))
            if value == (field.default if field.default_factory is NODEFAULT else field.default_factory()):
                continue
            if is_classified(kind, field.name):
                is_script = field.name == "run" and isinstance(value, str)
                self._walk(value, place, has_live_tokens=not is_script and field.name not in _VERBATIM)
            else:
                self._report.error(place, "only an admin may set this, and not a deployer")

    def _in_scope(self, name: str) -> Iterator[str]:
        if not is_within(self._deployer.scope, name):
            scope = ", ".join(self._deployer.scope)
            yield f"{name[:256]!r} is outside the scope of the token {self._deployer.name} ({scope})"

    def _in_project(self, section: str, name: str | None) -> Iterator[str]:
        if name and name not in getattr(self._own, section):
            yield f"{name[:256]!r} is not one of this project's {section}, and a deployer can run no others"

    def _is_of_another_project(self, section: str, name: str) -> bool:
        is_defined = name in getattr(self._state.definitions, section)
        return is_defined and project_of(self._state, section, name) != self._deployer.project

    def _granted(self, agent: str | None) -> Iterator[str]:
        granted = f"the token {self._deployer.name} is granted {', '.join(self._deployer.agents) or 'none'}"
        if agent is None:
            yield f"is needed, since a deployer can't use the engine's own machine; {granted}"
        elif not (self._deployer.agents and is_within(self._deployer.agents, agent)):
            yield f"{agent[:256]!r} is not an agent that it may use; {granted}"
        elif self._is_of_another_project("agent_groups", agent):
            yield f"{agent[:256]!r} is another project's group, whose members may change; list them in one of your own"

    def _group(self, name: str, members: tuple[str, ...]) -> Iterator[str]:
        for member in members:
            yield from self._granted(member)
        if not is_within(self._deployer.scope, name):  # It is refused already, and must learn no more.
            return
        in_force = self._state.definitions
        theirs = (job for other, job in in_force.jobs.items() if self._is_of_another_project("jobs", other))
        if name not in in_force.agent_groups and any(job.agent == name for job in theirs):
            yield "another project has an agent of this name, whose jobs the group would take; rename it"

    def _tokens(self, text: str) -> Iterator[str]:
        for name in TOKEN.findall(text):
            if not name.startswith("$") and name not in self._parameters:
                yield from self._in_scope(name)

    def _command(self, command: Command) -> Iterator[str]:
        if not is_confinable(command):
            yield f"{command.type} names nothing to hold against the scope, so a deployer can't fire it"
            return
        for section, name in names_in(command, self._visible):
            if not has_tokens(name):
                yield from self._in_project(section, name) if section in RUNNING else self._in_scope(name)

    def job_agent(self, job: m.JobDefinition) -> Iterator[str]:
        needs_none = job.agent is None and not any(phase.tasks for phase in job.phases)
        if not needs_none and job.agent not in self._own.agent_groups:
            yield from self._granted(job.agent)

    def rule_agent(self, rule: m.FileRule) -> Iterator[str]:
        return self._granted(rule.agent)

    def notify(self, job: m.JobDefinition) -> Iterator[str]:
        for recipient in job.notify:
            yield from self._in_scope(recipient if isinstance(recipient, str) else recipient.target)

    def parameter_types(self, job: m.JobDefinition) -> Iterator[str]:
        if b'"pattern":"' in json.encode(job.parameter_types):
            yield "holds a pattern, which the engine would match and could take for ever over; check it in the job"

    def clears(self, wait: m.Wait) -> Iterator[str]:
        event = self._visible.events.get(wait.event)
        if wait.clears or (event is not None and event.private):
            yield from self._in_scope(wait.event)

    def condition(self, spec: m.Wait | m.Raise | m.Trigger) -> Iterator[str]:
        source = spec.expression if isinstance(spec, m.Trigger) else spec.when
        if source and computes_a_name(source):
            yield "a deployer's expression must name each event and window outright, as in Event.isEventRaised('Name')"

    def raised(self, item: m.Raise) -> Iterator[str]:
        return self._in_scope(item.event)

    def run_job(self, step: m.PhaseStep) -> Iterator[str]:
        return self._in_project("jobs", step.run_job)

    def stop(self, step: m.PhaseStep) -> Iterator[str]:
        return self._in_project("jobs", (step.stop or "").rpartition("/")[0])

    def members(self, workflow: m.WorkflowDefinition) -> Iterator[str]:
        for name in workflow.job_definitions:
            yield from self._in_project("jobs", name)

    def submit(self, schedule: m.Schedule) -> Iterator[str]:
        return self._in_project("jobs", schedule.submit)

    def build(self, schedule: m.Schedule) -> Iterator[str]:
        return self._in_project("workflows", schedule.build)

    def profile(self, user: m.Schedule | m.WorkflowJob) -> Iterator[str]:
        if user.profile is not None:
            yield from self._in_scope(user.profile)

    def scope(self, spec: m.EventDefinition | m.JobDefinition | m.WorkflowDefinition | m.Schedule) -> Iterator[str]:
        if spec.scope not in ((), self._deployer.scope):
            yield "comes from the deployer's token; remove it"


# Left out, and so refused: the settings, and what runs in or connects from the engine: `inline`, `targets`, `streams`.
_JUDGED: dict[tuple[type, str], Callable[[_Review, Any], Iterator[str]]] = {
    (m.JobDefinition, "agent"): _Review.job_agent,
    (m.JobDefinition, "notify"): _Review.notify,
    (m.JobDefinition, "parameter_types"): _Review.parameter_types,
    (m.FileRule, "agent"): _Review.rule_agent,
    (m.Wait, "clears"): _Review.clears,
    (m.Wait, "when"): _Review.condition,
    (m.Raise, "when"): _Review.condition,
    (m.Trigger, "expression"): _Review.condition,
    (m.Raise, "event"): _Review.raised,
    (m.PhaseStep, "run_job"): _Review.run_job,
    (m.PhaseStep, "stop"): _Review.stop,
    (m.WorkflowDefinition, "jobs"): _Review.members,
    (m.WorkflowJob, "profile"): _Review.profile,
    (m.Schedule, "submit"): _Review.submit,
    (m.Schedule, "build"): _Review.build,
    (m.Schedule, "profile"): _Review.profile,
    **{
        (kind, "scope"): _Review.scope
        for kind in (m.EventDefinition, m.JobDefinition, m.WorkflowDefinition, m.Schedule)
    },
}
_fields_of: Callable[[type], tuple[FieldInfo, ...]] = cache(fields)


@cache
def _harmless_keys(kind: type) -> frozenset[str]:
    return frozenset(_HARMLESS.get(kind, "").split())
