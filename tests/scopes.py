"""A scope around one failed job, for the tests of tokens and expressions."""

from datetime import date

from latchlog.engine.model.definitions import JobDefinition, WorkflowDefinition
from latchlog.engine.model.records import Job, Origin, Run, Secret, TakenEvent
from latchlog.engine.model.statuses import Status
from latchlog.engine.rules.text.scope import Scope
from latchlog.projections.state import State
from tests.time.build import define, utc

NOW = utc("2027-03-26T03:30:15")
DAY = date(2027, 3, 25)
PASSWORD = Secret("Password", "v1")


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
