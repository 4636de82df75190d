from datetime import UTC, datetime, timedelta

import pytest

from latchlog.adapters.definitions import definitions_from, parse_documents
from latchlog.engine.log.snapshots import decode_state, encode_state
from latchlog.engine.model.commands import HoldQueue, PauseEngine, RaiseEvent, SubmitJob
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.records import Job
from latchlog.engine.simulation.forecast import forecast
from latchlog.engine.simulation.simulator import Simulation
from latchlog.projections.state import State

START = datetime(2027, 3, 1, 9, tzinfo=UTC)
DAY = timedelta(days=1)
DEFINITIONS = definitions_from(
    parse_documents(b"""
windows: {Sundays: {open: [{days: [sun]}]}}
queues: {side: {}, weekly: {window: Sundays}}
events: {Feed: {}, Done: {}, Order: {keyed: true}}
jobs:
  Extract: {run: x, raise: [Done]}
  Follow: {run: x, wait: [{event: Done, auto_submit: always, clears: true}]}
  Load: {run: x, wait: [Feed, Order]}
  Report: {run: x}
  Side: {run: x, queue: side}
  Weekly: {run: x, queue: weekly}
  Strict: {run: x, wait: [Feed], latest_start_after: 1h}
workflows:
  Close: {jobs: {Load: {}, Report: {after: [Load]}}}
schedules:
  Morning: {cron: "0 10 * * *", submit: Extract}
  Night: {cron: "0 22 * * mon", build: Close}
""")[0]
).definitions


def ahead_of(*commands, days=1):
    present = Simulation(START)
    present.apply(DEFINITIONS)
    for command in commands:
        present.do(command)
    return present, forecast(decode_state(encode_state(present.state)), START, START + days * DAY)


def test_it_foresees_what_then_happens():
    present, result = ahead_of(SubmitJob("Extract"), RaiseEvent("Feed"), RaiseEvent("Order", "2027-03-01"), days=9)
    present.advance(9 * DAY)
    started = [each for each in present.all_records() if isinstance(each, Job) and each.started_at]
    assert len(started) == 22
    assert [(each.time, each.definition) for each in result.starts] == sorted(
        (each.started_at, each.definition) for each in started
    )


def test_it_says_what_each_job_is_left_waiting_for():
    submits = SubmitJob("Side"), SubmitJob("Weekly"), SubmitJob("Strict"), SubmitJob("Extract", hold=True)
    _, result = ahead_of(HoldQueue("side"), *submits, SubmitJob("Follow", at=START + 9 * DAY))
    assert {each.definition: (each.waiting_for, each.id is not None) for each in result.waiting} == {
        "Side": ("the release of queue side", True),
        "Weekly": ("window Sundays to open", True),
        "Strict": ("an operator to start it", True),
        "Extract": ("its release", True),
        "Follow": ("its time", True),
        "Load": ("events Feed, Order/2027-03-01", False),
        "Report": ("job Load", False),
    }
    assert [each.kind for each in result.alerts] == ["missed_latest_start"]


def test_a_paused_engine_starts_nothing():
    _, result = ahead_of(PauseEngine())
    assert result.paused and result.starts == []


def test_too_much_work_gives_the_part_that_was_done():
    result = forecast(State(), START, START + 3000 * DAY, DEFINITIONS, most_entries=500)
    assert not result.complete
    assert START < result.starts[-1].time <= result.until < START + 100 * DAY


@pytest.mark.parametrize("until", [START, START + 4000 * DAY, datetime.max.replace(tzinfo=UTC), datetime(2027, 4, 1)])
def test_an_end_out_of_reach_is_refused(until):
    with pytest.raises(Refused):
        forecast(State(), START, until)
