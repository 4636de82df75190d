"""Imports JIL and simulates it."""

from datetime import UTC, datetime, timedelta

from latchlog.adapters.importers.jil import import_jil
from latchlog.engine.model.records import Job, Run
from latchlog.engine.simulation.simulator import SimulatedOutcome, Simulation
from tests.importers.importing import imported_from, jil, reasons
from tests.replaying import assert_replays

MIDNIGHT = datetime(2027, 3, 1, tzinfo=UTC)


class Estate:
    def __init__(self, folder, *jobs, extra="", **outcomes):
        imported, self.definitions = imported_from(folder, import_jil, jil(*jobs) + extra)
        assert reasons(imported) == {}
        self.outcomes = {}
        for name in self.definitions.jobs:
            self.goes(name, **outcomes.get(name, {}))
        self.simulation = Simulation(MIDNIGHT, self.outcomes)
        self.simulation.apply(self.definitions)

    def goes(self, name, exit=0, minutes=10):
        self.outcomes[name] = SimulatedOutcome(exit=exit, takes=timedelta(minutes=minutes))

    def starts(self, until_hour=23):
        """When each job that runs something has started, as `01:00 02:30`."""
        self.simulation.advance(MIDNIGHT + timedelta(hours=until_hour) - self.simulation.now)
        assert_replays(self.simulation.log)
        assert not {"command_refused", "condition_failed", "unresolved_token"} & self.alerts()
        starts = {}
        for job in self.simulation.all_records():
            if isinstance(job, Job) and job.started_at and job.spec.phases:
                starts[job.definition] = f"{starts.get(job.definition, '')} {job.started_at:%H:%M}".strip()
        return starts

    def runs(self):
        return [record.status for record in self.simulation.all_records() if isinstance(record, Run)]

    def alerts(self):
        return {alert.kind for alert in self.simulation.state.alerts.values()}
