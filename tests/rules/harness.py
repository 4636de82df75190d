"""A simulation with short ways to say given, when and then."""

from datetime import UTC, datetime
from textwrap import dedent

import pytest
from msgspec.structs import replace

from latchlog.adapters.definitions import convert, definitions_from, parse_documents
from latchlog.engine.model.commands import COMMAND_TYPES
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.durations import parse_duration
from latchlog.engine.model.errors import InvalidDefinitions, Refused
from latchlog.engine.model.records import Job, Run
from latchlog.engine.simulation.simulator import SimulatedOutcome, Simulation

MONDAY = "2027-03-01T09:00"


def at(text):
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def loaded(yaml):
    return definitions_from(parse_documents(dedent(yaml).encode())[0]).definitions


def unchecked(yaml):
    """Definitions that may use what another project defines."""
    return convert(parse_documents(dedent(yaml).encode())[0], Definitions)


def errors_in(yaml):
    with pytest.raises(InvalidDefinitions) as caught:
        loaded(yaml)
    return str(caught.value)


def goes(exit=0, takes="1m", description=None, starts_after="0s"):
    return SimulatedOutcome(exit, parse_duration(takes), description, parse_duration(starts_after))


def giving(exit=0, **result):
    return replace(goes(exit), result=result)


def phases_of(job):
    return " ".join(phase.status for phase in job.phases)


class Bench(Simulation):
    def __init__(self, yaml, start=MONDAY, outcomes=None):
        self.outcomes = dict(outcomes or {})
        super().__init__(at(start))
        self.world.outcomes = self.outcomes
        self.define(yaml)

    def define(self, yaml):
        self.apply(loaded(yaml) if isinstance(yaml, str) else yaml)

    def send(self, type, **fields):
        return self.do(COMMAND_TYPES[type](**fields)).id

    def refusal(self, type, **fields):
        position = self.state.position
        with pytest.raises(Refused) as caught:
            self.send(type, **fields)
        assert self.state.position == position
        return str(caught.value)

    def raises(self, event, **fields):
        return self.send("event.raise", event=event, **fields)

    def clears(self, event, **fields):
        return self.send("event.clear", event=event, **fields)

    def submit(self, job, **fields):
        return self.send("job.submit", job=job, **fields)

    def act(self, action, job, **fields):
        self.send(f"job.{action}", job=job, **fields)

    def build(self, workflow="W", **fields):
        return self.send("workflow.build", workflow=workflow, **fields)

    def wait(self, duration):
        self.advance(parse_duration(duration))

    def stop_for(self, duration):
        self.down(parse_duration(duration))

    def jobs(self, name=None):
        return [each for each in self.all_records() if isinstance(each, Job) and name in (None, each.definition)]

    def job(self, name):
        return self.jobs(name)[-1]

    def statuses(self, name=None):
        return " ".join(job.status for job in self.jobs(name))

    def runs(self):
        return " ".join(each.status for each in self.all_records() if isinstance(each, Run))

    def taken(self, name):
        return [sorted(event.id for event in job.taken.values()) for job in self.jobs(name)]

    def queue(self, event, key=""):
        """The id of the Raised event, and those of the Pending ones."""
        status = self.state.events[event]
        return getattr(status.raised.get(key), "id", None), [each.id for each in status.pending.get(key, ())]

    def entries(self, type):
        return [entry for entry in self.log if entry.type == type]

    def messages(self):
        return [entry.text for entry in self.entries("message.posted")]

    def alerts(self):
        return [alert.kind for alert in self.state.alerts.values()]

    def alert_text(self, kind=None):
        (alert,) = (each for each in self.state.alerts.values() if kind in (None, each.kind))
        return alert.text

    def acknowledge_all(self):
        for id in list(self.state.alerts):
            self.send("alert.acknowledge", id=id)
