"""Imported JIL, simulated from midnight on a Monday. A job takes ten minutes unless a test says otherwise."""

from datetime import timedelta

import pytest

from latchlog.engine.model.commands import CancelWorkflow, RestartJob, SubmitJob
from tests.importers.estate import Estate
from tests.importers.importing import at

FAILS = {"exit": 1}
NIGHT = f"NIGHT; {at('01:00')}"


def test_nested_boxes_run_in_order(tmp_path):
    estate = Estate(
        tmp_path,
        NIGHT,
        "report; box_name: NIGHT; condition: s(LOAD)",
        "fetch; box_name: NIGHT",
        "LOAD; box_name: NIGHT; condition: success(fetch)",
        "left; box_name: LOAD",
        "INNER; box_name: LOAD",
        "right; box_name: INNER",
        "join; box_name: LOAD; condition: s(left) AND s(right)",
        right={"minutes": 20},
    )
    assert estate.starts() == {"fetch": "01:00", "left": "01:10", "right": "01:10", "join": "01:30", "report": "01:40"}
    assert estate.runs() == ["Completed"]
    assert not estate.definitions.properties


@pytest.mark.parametrize("test", ["f(load)", "d(load)", "f(load) | t(load)"])
def test_a_handler_does_not_turn_a_failed_box_into_a_success(tmp_path, test):
    estate = Estate(
        tmp_path,
        NIGHT,
        "load; box_name: NIGHT",
        f"page; box_name: NIGHT; condition: {test}",
        "next; condition: s(NIGHT)",
        "mourn; condition: f(NIGHT)",
        load=FAILS,
    )
    assert estate.starts(3) == {"load": "01:00", "page": "01:10", "mourn": "01:20"}
    assert (estate.runs(), "run_blocked" in estate.alerts()) == (["Open"], True)
    estate.goes("load")
    estate.simulation.do(RestartJob(job="load"))
    assert estate.starts()["next"] == "03:10"
    assert estate.runs() == ["Completed"]


def test_a_handler_alone_leaves_its_run_open_only_after_a_failure(tmp_path):
    estate = Estate(tmp_path, NIGHT, "load; box_name: NIGHT", "page; box_name: NIGHT; condition: f(load)")
    assert estate.starts() == {"load": "01:00"}
    estate.goes("load", exit=1)
    assert estate.starts(30) == {"load": "01:00 01:00", "page": "01:10"}
    assert estate.runs() == ["Completed", "Open"]


def test_a_job_that_needs_a_handler_does_not_run_without_it(tmp_path):
    members = "a", "b", "mend; condition: f(a)", "both; condition: s(mend) & s(b)"
    estate = Estate(tmp_path, NIGHT, *(f"{member}; box_name: NIGHT" for member in members))
    assert estate.starts() == {"a": "01:00", "b": "01:00"}


def test_or_in_a_box_starts_once_and_ignores_the_last_runs_statuses(tmp_path):
    members = "slow", "quick", "either; condition: s(slow) | s(quick)"
    estate = Estate(
        tmp_path, f"NIGHT; {at('01:00,05:00')}", *(f"{each}; box_name: NIGHT" for each in members), slow={"minutes": 60}
    )
    assert estate.starts()["either"] == "01:10 05:10"
    assert estate.runs() == ["Completed"] * 2


@pytest.mark.parametrize(
    ("condition", "starts"),
    [
        ("s(a)", "01:10 05:10"),
        ("s(a) & s(b)", "03:10 05:10"),
        ("s(a) or s(b)", "01:10 03:10 05:10"),
        ("s(a,0) & s(b,0)", "03:10"),
        ("s(a, 01.30) & s(b)", "05:10"),
        ("s(a,02\\:00) & s(b,1)", "03:10"),
        ("s(a,9999) & d(bad)", "04:10 05:10"),
        ("s(a) | s(b) & f(bad)", "04:10 05:10"),
        ("s(a) | (s(b) & f(bad))", "01:10 03:10 04:10 05:10"),
        ("e(bad) = 3", "04:10"),
        ("exitcode(bad) > 3", None),
        ("t(long)", "06:30"),
        ("f(long)", None),
        ("t(bad)", None),
    ],
)
def test_a_condition_goes_by_each_jobs_last_status(tmp_path, condition, starts):
    estate = Estate(
        tmp_path,
        f"a; {at('01:00, 05:00')}",
        f"b; {at('03:00')}",
        f"bad; {at('04:00')}",
        f"long; {at('06:00')}; term_run_time: 30; n_retrys: 2",
        f"asker; condition: {condition}",
        bad={"exit": 3},
        long={"minutes": 90},
    )
    assert estate.starts().get("asker") == starts


def test_a_start_time_waits_for_the_condition_and_counts_once(tmp_path):
    estate = Estate(tmp_path, f"feed; {at('03:00,07:00')}", f"load; {at('01:00,02:00,05:00')}; condition: s(feed)")
    assert estate.starts()["load"] == "03:10 05:00"


def test_notrunning_keeps_two_jobs_apart(tmp_path):
    estate = Estate(tmp_path, f"a; {at('01:00')}; condition: n(b)", f"b; {at('01:00')}; condition: notrunning(a)")
    assert sorted(estate.starts().values()) == ["01:00", "01:10"]


def test_a_job_is_not_started_again_while_it_runs(tmp_path):
    estate = Estate(tmp_path, f"a; {at('01:00,02:00,04:00')}", "slow; condition: s(a)", slow={"minutes": 120})
    assert estate.starts()["slow"] == "01:10 04:10"


def test_members_wait_for_their_own_times_and_for_jobs_outside(tmp_path):
    estate = Estate(
        tmp_path,
        f"NIGHT; {at('01:00,02:00')}",
        f"with; box_name: NIGHT; {at('01:00')}",
        f"late; box_name: NIGHT; {at('00:30,04:00')}",
        "LOAD; box_name: NIGHT; condition: s(feed)",
        "load; box_name: LOAD",
        f"feed; {at('03:00')}",
        "AFTER; condition: s(NIGHT)",
        "tell; box_name: AFTER",
    )
    assert estate.starts() == {"with": "01:00", "feed": "03:00", "load": "03:10", "late": "04:00", "tell": "04:10"}
    assert estate.runs() == ["Completed"] * 2


def test_a_cancelled_run_frees_its_box(tmp_path):
    jobs = f"NIGHT; {at('01:00,05:00')}", "load; box_name: NIGHT; condition: s(feed)", f"feed; {at('03:00')}"
    estate = Estate(tmp_path, *jobs, "mourn; condition: t(NIGHT)")
    estate.starts(2)
    estate.simulation.do(CancelWorkflow(workflow="NIGHT"))
    assert estate.starts() == {"mourn": "02:00", "feed": "03:00", "load": "05:00"}


@pytest.mark.parametrize(
    ("box", "member", "test"),
    [("", "; box_terminator: 1", "t"), ("; box_failure: f(first) | f(other)", "", "f")],
)
def test_a_box_can_be_ended_early(tmp_path, box, member, test):
    estate = Estate(
        tmp_path,
        NIGHT + box,
        f"first; box_name: NIGHT{member}",
        "doomed; box_name: NIGHT; job_terminator: 1",
        "other; box_name: NIGHT",
        "never; box_name: NIGHT; condition: d(first)",
        f"mourn; condition: {test}(NIGHT) & t(doomed) & s(other)",
        "cheer; condition: s(NIGHT)",
        first=FAILS,
        doomed={"minutes": 300},
        other={"minutes": 60},
    )
    assert estate.starts() == {"first": "01:00", "doomed": "01:00", "other": "01:00", "mourn": "02:00"}
    assert (estate.runs(), "job_failed" in estate.alerts()) == (["Cancelled"], True)
    assert any("NIGHT" in alert.text for alert in estate.simulation.state.alerts.values())


@pytest.mark.parametrize(
    ("success", "main", "next", "run"),
    [
        ("s(last)", {}, "01:20", "Completed"),
        ("s(last)", FAILS, None, "Open"),
        ("s(last) | s(spare)", {}, "01:20", "Completed"),
        ("s(last) | s(spare)", FAILS, "01:20", "Cancelled"),
    ],
)
def test_box_success_decides_for_the_box(tmp_path, success, main, next, run):
    members = "main", "last; condition: s(main)", "spare; condition: f(main)"
    jobs = (f"{member}; box_name: NIGHT" for member in members)
    estate = Estate(tmp_path, f"{NIGHT}; box_success: {success}", *jobs, "next; condition: s(NIGHT)", main=main)
    assert (estate.starts().get("next"), estate.runs()) == (next, [run])


def test_setting_a_global_starts_what_waits_for_it(tmp_path):
    jobs = f'go; {at("01:00")}; condition: v(GATE) = "open"', "many; condition: value(ROWS) > 9"
    estate = Estate(tmp_path, *jobs, extra="insert_global: GATE\nvalue: shut\n")
    assert estate.starts(2) == {}
    for name, value in ("ROWS", "x"), ("ROWS", "9"), ("GATE", "open"), ("ROWS", "10"):
        estate.simulation.do(SubmitJob(f"{name}.set", parameters={"VALUE": value}))
        estate.simulation.advance(timedelta(hours=1))
    assert estate.starts() == {"go": "04:00", "many": "05:00"}


def test_a_run_window_puts_off_an_early_start_and_drops_a_late_one(tmp_path):
    window = 'date_conditions: 1; days_of_week: all; start_mins: 0,30; run_window: "04:00-05:00"'
    estate = Estate(tmp_path, f"feed; {at('06:00')}", f"poll; {window}", f"load; {window}; condition: s(feed)")
    assert estate.starts() == {"poll": "04:00 04:30 05:00", "feed": "06:00"}
    assert estate.starts(28)["load"] == "04:00"


def test_a_run_window_of_the_whole_day_limits_nothing(tmp_path):
    load = f'load; {at("01:00")}; run_window: "00:00-23:59"; condition: s(feed)'
    assert Estate(tmp_path, f"feed; {at('06:00')}", load).starts()["load"] == "06:10"


def test_days_calendars_and_zones(tmp_path):
    estate = Estate(
        tmp_path,
        'week; date_conditions: y; days_of_week: mo,tu,we,su; exclude_calendar: Rest; start_times: "09:00"',
        "listed; date_conditions: 1; run_calendar: Rest; timezone: NewYork",
        'off; days_of_week: all; start_times: "09:00"',
        extra="calendar: Rest\n03/02/2027 17:30\n",
    )
    estate.starts(7 * 24)
    started = [f"{job.definition} {job.started_at:%a %H:%M}" for job in estate.simulation.all_records()]
    assert started == ["week Mon 09:00", "listed Tue 22:30", "week Wed 09:00", "week Sun 09:00"]


def test_resources_and_loads_limit_what_runs_at_once(tmp_path):
    estate = Estate(
        tmp_path,
        NIGHT,
        "a; box_name: NIGHT; resources: (Db, QUANTITY=2, FREE=A)",
        "b; box_name: NIGHT; resources: (Db,QUANTITY=ALL,FREE=A)",
        "c; box_name: NIGHT; job_load: 60; priority: 5",
        "d; box_name: NIGHT; job_load: 60; priority: 1",
        extra="insert_resource: Db\nres_type: R\namount: 3\ninsert_machine: localhost\nmax_load: 100\n",
    )
    assert estate.starts() == {"a": "01:00", "b": "01:10", "c": "01:10", "d": "01:00"}
