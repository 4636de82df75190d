"""Imported boxes that hold their jobs back or end early, simulated. A job takes ten minutes unless a test says."""

import pytest

from latchlog.adapters.importers.jil import import_jil
from latchlog.engine.model.commands import ReleaseJob, RestartJob
from tests.importers.estate import Estate
from tests.importers.importing import at, imported_from, jil, reasons

FAILS = {"exit": 1}
NIGHT = f"NIGHT; {at('01:00')}"


def test_auto_hold_holds_a_job_or_box_at_each_start_of_its_box(tmp_path):
    estate = Estate(
        tmp_path,
        NIGHT,
        "first; box_name: NIGHT; auto_hold: y",
        "free; box_name: NIGHT",
        "LOAD; box_name: NIGHT; condition: s(first); auto_hold: 1",
        "load; box_name: LOAD",
        f"alone; {at('01:00')}; auto_hold: 1",
    )
    assert estate.starts(2) == {"free": "01:00", "alone": "01:00"}
    estate.simulation.do(ReleaseJob("first"))
    assert "load" not in estate.starts(3)
    estate.simulation.do(ReleaseJob("LOAD.start"))
    assert estate.starts(27) == {"free": "01:00 01:00", "alone": "01:00 01:00", "first": "02:00", "load": "03:00"}
    assert estate.runs() == ["Completed", "Open"]


@pytest.mark.parametrize(
    ("slow", "later", "run"),
    [
        ({"minutes": 20}, {"last": "01:20", "cheer": "01:30"}, "Completed"),
        ({"minutes": 90}, {"mourn": "02:00", "killed": "02:00"}, "Cancelled"),
        (FAILS, {"mourn": "02:00"}, "Cancelled"),
    ],
)
def test_term_run_time_ends_a_box_that_is_slow_or_stuck(tmp_path, slow, later, run):
    estate = Estate(
        tmp_path,
        f"{NIGHT}; term_run_time: 60",
        "slow; box_name: NIGHT; job_terminator: 1",
        "last; box_name: NIGHT; condition: s(slow)",
        "cheer; condition: s(NIGHT)",
        "mourn; condition: t(NIGHT)",
        "killed; condition: t(slow)",
        slow=slow,
    )
    estate.starts(1.75)
    assert estate.runs() == ["Completed" if run == "Completed" else "Open"]
    assert (estate.starts(), estate.runs()) == ({"slow": "01:00", **later}, [run])


@pytest.mark.parametrize(("after", "alert"), [("s(load)", "run_blocked"), ("f(load)", "job_failed")])
def test_a_boxs_timer_does_not_put_off_the_alert_of_a_failure(tmp_path, after, alert):
    jobs = (
        "load; box_name: NIGHT",
        f"next; box_name: NIGHT; condition: {after}",
        "last; box_name: NIGHT; condition: s(load)",
    )
    estate = Estate(tmp_path, f"{NIGHT}; term_run_time: 600", *jobs, load=FAILS)
    estate.starts(2)
    assert estate.alerts() == {alert}


def test_a_box_that_failed_in_time_is_not_terminated_and_can_be_mended(tmp_path):
    jobs = "only; box_name: NIGHT", "cheer; condition: s(NIGHT)", "mourn; condition: t(NIGHT)"
    estate = Estate(tmp_path, f"{NIGHT}; term_run_time: 60", *jobs, only=FAILS)
    assert estate.starts(3) == {"only": "01:00"}
    estate.goes("only")
    estate.simulation.do(RestartJob("only"))
    assert (estate.starts(), estate.runs()) == ({"only": "03:00", "cheer": "03:10"}, ["Completed"])


@pytest.mark.parametrize(
    ("box", "member", "first", "test"),
    [
        ("", "; box_terminator: 1", FAILS, "t"),
        ("; box_failure: f(first)", "", FAILS, "f"),
        ("; term_run_time: 10", "", {"minutes": 15}, "t"),
    ],
)
def test_an_inner_box_ends_early_and_the_rest_of_its_run_goes_on(tmp_path, box, member, first, test):
    estate = Estate(
        tmp_path,
        NIGHT,
        f"LOAD; box_name: NIGHT{box}",
        f"first; box_name: LOAD{member}",
        "doomed; box_name: LOAD; job_terminator: 1",
        "spared; box_name: LOAD",
        "never; box_name: LOAD; condition: d(first)",
        "beside; box_name: NIGHT",
        "later; box_name: NIGHT; condition: s(beside)",
        f"mend; box_name: NIGHT; condition: {test}(LOAD) & t(doomed)",
        "mourn; condition: f(NIGHT)",
        "cheer; condition: s(NIGHT) | s(LOAD) | d(never)",
        first=first,
        doomed={"minutes": 300},
        spared={"minutes": 300},
        beside={"minutes": 30},
    )
    at_once = dict.fromkeys(("first", "doomed", "spared", "beside"), "01:00")
    assert estate.starts() == at_once | {"mend": "01:10", "later": "01:30", "mourn": "01:40"}
    assert (estate.runs(), "run_blocked" in estate.alerts()) == (["Open"], True)


def test_a_job_outside_does_not_follow_one_that_its_box_dropped(tmp_path):
    inner = "first; box_name: LOAD; box_terminator: 1", "never; box_name: LOAD; condition: s(first)"
    outer = "after; box_name: NIGHT; condition: d(never)", "next; box_name: NIGHT; condition: s(LOAD)"
    estate = Estate(tmp_path, NIGHT, "LOAD; box_name: NIGHT", *inner, *outer)
    assert estate.starts() == {"first": "01:00", "never": "01:10", "after": "01:20", "next": "01:20"}
    estate.goes("first", exit=1)
    assert estate.starts(47) == {"first": "01:00 01:00", "never": "01:10", "after": "01:20", "next": "01:20"}


def test_a_handler_that_was_not_needed_is_not_cancelled_with_its_box(tmp_path):
    inner = "a", "page; condition: f(a)", "b; condition: s(a); box_terminator: 1"
    estate = Estate(tmp_path, NIGHT, "LOAD; box_name: NIGHT", *(f"{each}; box_name: LOAD" for each in inner), b=FAILS)
    assert estate.starts() == {"a": "01:00", "b": "01:10"}
    assert estate.simulation.state.properties["NIGHT.status"] == "FAILURE"


def test_an_inner_box_can_terminate_its_own_box(tmp_path):
    inner = "LOAD; box_name: NIGHT; box_terminator: 1", "load; box_name: LOAD"
    outer = "slow; box_name: NIGHT", "never; box_name: NIGHT; condition: s(slow)", "mourn; condition: t(NIGHT)"
    estate = Estate(tmp_path, NIGHT, *inner, *outer, load=FAILS, slow={"minutes": 30})
    assert (estate.starts(), estate.runs()) == ({"load": "01:00", "slow": "01:00", "mourn": "01:10"}, ["Cancelled"])


def test_box_success_ends_an_inner_box_early(tmp_path):
    inner = "quick; box_name: LOAD", "slow; box_name: LOAD", "never; box_name: LOAD; condition: s(slow)"
    jobs = "LOAD; box_name: NIGHT; box_success: s(quick)", *inner, "next; box_name: NIGHT; condition: s(LOAD)"
    estate = Estate(tmp_path, NIGHT, *jobs, slow={"minutes": 60})
    assert (estate.starts(), estate.runs()) == ({"quick": "01:00", "slow": "01:00", "next": "01:10"}, ["Completed"])


def test_a_first_status_counts_for_conditions(tmp_path):
    estate = Estate(tmp_path, "feed; status: SUCCESS", f"load; {at('01:00')}; condition: s(feed)")
    assert estate.starts() == {"load": "01:00"}


@pytest.mark.parametrize(
    ("inner", "reason"),
    [
        ("term_run_time: 5", "holds the box DEEP"),
        ("box_failure: f(good)", "the box's own jobs"),
        ("n_retrys: 1", "give it to the box's jobs"),
        (f"auto_hold: 1; {at('02:00')}", "start times of its own"),
    ],
)
def test_what_an_inner_box_cannot_do_is_left_out(tmp_path, inner, reason):
    jobs = "good; box_name: NIGHT", f"LOAD; box_name: NIGHT; {inner}", "DEEP; box_name: LOAD", "deep; box_name: DEEP"
    result, definitions = imported_from(tmp_path, import_jil, jil(NIGHT, *jobs))
    assert list(definitions.jobs) == ["good"]
    assert any(reason in text for text in reasons(result).values())


def test_a_member_with_days_of_its_own_keeps_its_box_running_until_it_has_run(tmp_path):
    weekly = 'weekly; box_name: NIGHT; date_conditions: 1; days_of_week: we; start_times: "05:00"'
    jobs = NIGHT, "daily; box_name: NIGHT", weekly, "cheer; condition: s(NIGHT)"
    estate = Estate(tmp_path, *jobs)
    assert (estate.starts(50), estate.runs()) == ({"daily": "01:00"}, ["Open"])  # From Monday to Wednesday.
    assert estate.starts(74) == {"daily": "01:00 01:00", "weekly": "05:00", "cheer": "05:10"}
    assert "stays running" in str(reasons(imported_from(tmp_path, import_jil, jil(*jobs))[0], left_out=False))


@pytest.mark.parametrize("box", ["NIGHT", "INNER"])
@pytest.mark.parametrize("times", ["", "; days_of_week: all; start_mins: 0,10,20,30,40,50"])
@pytest.mark.parametrize(
    ("box_start", "feed_minutes", "load", "cheer"),
    [
        ("01:00", 10, "02:00", "02:10"),
        ("02:00", 30, "02:30", "02:40"),
        ("03:00", 90, None, "04:30"),
        ("04:05", 10, None, "04:15"),
        ("14:30", 60, None, "15:30"),
        ("16:05", 10, "02:00", "02:10"),
    ],
)
def test_a_member_outside_its_run_window_is_put_off_or_skipped(
    tmp_path, box, times, box_start, feed_minutes, load, cheer
):
    estate = Estate(
        tmp_path,
        f'NIGHT; date_conditions: 1; days_of_week: mo; start_times: "{box_start}"',
        "INNER; box_name: NIGHT",
        "feed; box_name: INNER",
        f'load; box_name: {box}; condition: s(feed); date_conditions: 1; run_window: "02:00-04:00"{times}',
        "cheer; condition: s(NIGHT)",
        feed={"minutes": feed_minutes},
    )
    assert estate.starts(27) == {"feed": box_start, "cheer": cheer} | ({"load": load} if load else {})
    assert (estate.runs(), estate.alerts()) == (["Completed"], set())


def test_what_follows_a_member_that_missed_its_window_does_not_start(tmp_path):
    load = 'load; box_name: NIGHT; date_conditions: 1; run_window: "00:00-00:30"'
    estate = Estate(tmp_path, NIGHT, load, "next; box_name: NIGHT; condition: s(load)")
    assert (estate.starts(), estate.runs()) == ({}, ["Open"])


def test_a_run_window_alone_limits_a_condition_and_a_missed_one_forgets_the_last_success(tmp_path):
    estate = Estate(
        tmp_path,
        f"feed; {at('01:00,02:30,05:00')}",
        'load; condition: s(feed); date_conditions: 1; run_window: "02:00-04:00"',
        f"report; {at('06:00')}; condition: s(load)",
    )
    assert estate.starts() == {"feed": "01:00 02:30 05:00", "load": "02:00 02:40"}


def test_the_resources_of_a_box_go_to_its_only_job(tmp_path):
    database = "insert_resource: Db\nres_type: R\namount: 1\n"
    needs = "resources: (Db, QUANTITY=1, FREE=A)"
    jobs = f"{NIGHT}; {needs}", "load; box_name: NIGHT", f"other; {at('00:55')}; {needs}"
    assert Estate(tmp_path, *jobs, extra=database).starts() == {"other": "00:55", "load": "01:05"}


@pytest.mark.parametrize(
    ("jobs", "reason"),
    [
        (("BOX; resources: (Db, QUANTITY=1)", "a; box_name: BOX", "b; box_name: BOX"), "as long as its one job"),
        (("BOX; resources: (Db, QUANTITY=1)", "a; box_name: BOX; n_retrys: 1"), "as long as its one job"),
        (("BOX", f'a; box_name: BOX; {at("03:00")}; run_window: "02:00-04:00"'), "opens when this job is not due"),
        (("TOP", 'BOX; box_name: TOP; date_conditions: 1; run_window: "02:00-04:00"', "a; box_name: BOX"), "inner box"),
    ],
)
def test_a_window_or_resource_that_would_differ_is_left_out(tmp_path, jobs, reason):
    result, _ = imported_from(tmp_path, import_jil, jil(*jobs) + "insert_resource: Db\namount: 1\n")
    assert result.carried == 0 and reason in str(reasons(result))
