"""A scope around one failed job, for the tests of tokens and expressions."""

from collections import deque
from datetime import date

from latchlog.engine.model.definitions import JobDefinition, WorkflowDefinition
from latchlog.engine.model.records import Job, Origin, Run, Secret, TakenEvent
from latchlog.engine.model.statuses import Status
from latchlog.engine.rules.text.scope import Scope
from latchlog.projections.state import EventStatus, Occurrence, PendingEvent, State
from tests.time.build import define, utc

NOW = utc("2027-03-26T03:30:15")
DAY = date(2027, 3, 25)
PASSWORD = Secret("Password", "v1")
DEFINITIONS = define(
    properties={"Mode": "live"},
    events={"P.Go": {}, "Idle": {}, "Order": {"keyed": True}},
    windows={"Night": {"open": [{"from": "22:00:00", "until": "06:00:00"}]}},
)


def job_scope(definitions=None, **job_fields):
    state = State(definitions=definitions or define(), machine="node1", properties={"Password": PASSWORD})
    shared = {"key": "k1", "date": DAY, "requested": NOW, "origin": Origin(1), "positions": []}
    run = Run(id=4, definition="Close", owner="workflow:Close", spec=WorkflowDefinition({}), status="Open", **shared)
    fields = {
        "spec": JobDefinition(),
        "status": Status.FAILED,
        "exit_code": 3,
        "description": "no feed",
        "started_at": NOW,
        "parameters": {"REGION": "EU", "COUNT": "12", "odd name": "x"},
        **job_fields,
    }
    job = Job(id=5, definition="Load", owner="job:Load", **shared, **fields)
    return Scope(state, NOW, DAY, job.parameters, job, run, TakenEvent(2, "Feed", "k2", "resent", {"path": "/in/a"}))


def scope_with_events(**job_fields):
    """`P.Go` and the key `k1` of `Order` each have one Raised event and one Pending."""
    scope = job_scope(DEFINITIONS, **job_fields)
    scope.state.events.update({name: EventStatus(spec) for name, spec in DEFINITIONS.events.items()})
    for name, key in ("P.Go", ""), ("Order", "k1"):
        scope.state.events[name].raised[key] = Occurrence(1, name, key, NOW, NOW, "ann", None, None, None)
        scope.state.events[name].pending[key] = deque([PendingEvent(2, NOW, "ann", None, None, None)])
    return scope
