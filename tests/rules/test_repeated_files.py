"""Where jobs take one file a day, a second for one date raises an alert, and no other date's job gets it."""

from datetime import date, timedelta

import pytest

from latchlog.engine.explain.blockers import hold_on_file, obstacles
from latchlog.engine.model.entries import UNSTAMPED, FileArrived
from tests.audit.logs import replayed
from tests.rules import harness
from tests.rules.harness import at

DATE = "2027-03-01"  # A Monday.
NIGHTLY = "{Nightly: {cron: '0 18 * * *', submit: Load}}"
AT_MIDNIGHT = NIGHTLY.replace("18", "0")
AS_A_RUN = NIGHTLY.replace("submit: Load", "build: W")
AS_A_RUN_THAT_WAITS = NIGHTLY.replace("submit: Load", "build: Waiting")


def batch(given, start=f"{DATE} 17:00", **parts):
    return given(definitions(**parts), start=start)


def definitions(event="", wait="", schedules=NIGHTLY):
    return f"""
        events: {{Feed: {{{event}}}}}
        jobs:
          Load: {{run: load, wait: [{{event: Feed, clears: true, {wait}}}]}}
          Audit: {{run: audit, wait: [{{event: Feed}}]}}
          Step: {{run: step}}
        workflows:
          W: {{jobs: {{Load: {{}}}}}}
          Waiting: {{jobs: {{Step: {{}}}}, wait: [{{event: Feed, clears: true}}]}}
        schedules: {schedules}
        """


def send(sim, name, key=None, digest=None):
    """Gives the id of the file's event."""
    data = {"path": f"/in/{name}.csv", "size": 1, "digest": digest or name}
    sim.report(FileArrived(*UNSTAMPED, "Feed", data["path"], str(sim.state.position), data, key))
    return sim.entries("file.arrived")[-1].position + 1


def send_at(sim, time, name):
    sim.advance(at(f"2027-03-{time}") - sim.now)
    return send(sim, name)


def loaded(sim):
    """The file that each job or run has, oldest first, with a dash for one that has none."""
    waiters = (each for each in sim.all_records() if each.definition in ("Load", "Waiting"))
    return " ".join(each.taken["Feed"].data["path"][4:-4] if each.taken else "-" for each in waiters)


def repeats(sim):
    return sim.alerts().count("file_repeated")


@pytest.mark.parametrize("schedules", [NIGHTLY, AS_A_RUN, AS_A_RUN_THAT_WAITS], ids=["job", "member", "workflow"])
def test_tomorrows_job_does_not_take_a_correction(given, schedules):
    sim = batch(given, schedules=schedules)
    send(sim, "monday"), sim.wait("2h")
    correction = send(sim, "again")
    assert f"“/in/again.csv” is a second file of Feed ({correction}) for {DATE}" in sim.alert_text("file_repeated")
    send_at(sim, "02 17:00", "tuesday"), sim.wait("2h")
    assert loaded(sim) == "monday -"
    sim.clears("Feed")
    assert (loaded(sim), sim.alerts()) == ("monday tuesday", [])


def test_a_restart_loads_the_correction_and_lets_tomorrows_file_through(given):
    sim = batch(given)
    send(sim, "monday"), sim.wait("2h"), send(sim, "again"), send_at(sim, "02 17:00", "tuesday"), sim.wait("2h")
    sim.act("restart", sim.jobs("Load")[0].id, new_events=True), sim.wait("5m")
    assert (loaded(sim), sim.statuses(), sim.alerts()) == ("again tuesday", "FinishedOk FinishedOk", [])


def test_a_plain_restart_does_not_load_the_old_file_again_while_its_correction_is_held(given):
    sim = batch(given)
    send(sim, "monday"), sim.wait("2h"), send(sim, "again")
    assert "sent again with other data" in sim.refusal("job.restart", job=sim.job("Load").id)


@pytest.mark.parametrize("lag", [0, 1], ids=["named for their day", "for the day before"])
def test_a_correction_is_only_for_the_job_of_its_date(given, lag):
    sim = batch(given, start="2027-03-02 16:00")
    send_at(sim, "02 17:00", f"2027030{2 - lag}"), send_at(sim, "03 17:00", f"2027030{3 - lag}")
    send_at(sim, "05 09:00", f"2027030{2 - lag}_v2")
    older, newer, _ = (job.id for job in sim.jobs("Load"))
    assert "no event has come" in sim.refusal("job.restart", job=newer, new_events=True)
    sim.act("restart", older, new_events=True)
    assert loaded(sim) == f"2027030{2 - lag}_v2 2027030{3 - lag} -"


def test_a_job_that_only_reads_the_event_gets_no_held_file_even_as_it_is_cleared(given):
    sim = batch(given)
    send(sim, "monday"), sim.wait("2h"), send(sim, "again"), sim.wait("12h"), sim.submit("Audit")
    sim.act("restart", sim.job("Load").id, new_events=True), sim.wait("5m")
    assert sim.statuses("Audit") == "EventWait"


@pytest.mark.parametrize("is_acknowledged", [False, True])
def test_a_correction_that_only_a_reader_has_taken_does_not_hold_up_later_jobs_in_silence(given, is_acknowledged):
    sim = batch(given)
    send(sim, "monday"), sim.submit("Audit"), sim.wait("2h")
    correction = send(sim, "again")
    sim.act("restart", sim.job("Audit").id, new_events=True), sim.wait("5m")
    assert (sim.taken("Audit"), repeats(sim)) == ([[correction]], 1)
    if is_acknowledged:
        sim.acknowledge_all()
    sim.wait("1d")
    assert (loaded(sim), repeats(sim)) == ("monday -", 1)
    sim.act("restart", sim.jobs("Load")[0].id, new_events=True), sim.wait("5m")
    assert (loaded(sim), sim.alerts()) == ("again -", [])


def test_why_says_that_the_file_is_held_and_what_to_do(given):
    sim = batch(given)
    send(sim, "monday"), sim.wait("2h")
    held = send(sim, "again")
    sim.wait("1d")
    (obstacle,) = obstacles(sim.state, sim.job("Load"), sim.now)
    assert f"is held, as one of several files for {DATE}" in obstacle.text
    assert f"latchlog release Feed --id {held}" in obstacle.release
    assert f"latchlog job restart {sim.jobs('Load')[0].id} --new-events" in obstacle.release
    assert "--downstream" in obstacle.release


def test_why_names_the_waiting_job_that_has_the_first_file(given):
    sim = batch(given)
    sim.submit("Audit"), sim.send("queue.hold", queue="default"), send(sim, "monday"), sim.wait("2h")
    held, job = send(sim, "again"), sim.job("Load").id
    advice = hold_on_file(sim.state, "Feed", held).release
    assert advice.startswith(f"latchlog job restart {job} --new-events to load it as a correction")


def test_why_does_not_begin_with_a_restart_when_no_job_has_a_file(given):
    sim = batch(given)
    first, second = send(sim, "first"), send(sim, "second")
    assert hold_on_file(sim.state, "Feed", first).release.startswith(f"latchlog clear Feed --id {first} ")
    assert hold_on_file(sim.state, "Feed", second).release.startswith(f"latchlog withdraw {second} ")


@pytest.mark.parametrize("key", [None, DATE])
def test_a_waiting_job_can_be_given_the_correction_before_it_starts(given, key):
    sim = batch(given, event="keyed: date" if key else "")
    sim.send("queue.hold", queue="default"), send(sim, "aa", key), sim.wait("2h"), send(sim, "bb", key)
    job = sim.job("Load").id
    sim.act("mark_failed", job), sim.send("event.clear", event="Feed", key=key), sim.act("restart", job)
    sim.send("queue.release", queue="default"), sim.wait("5m")
    assert (loaded(sim), sim.statuses(), sim.alerts()) == ("bb", "FinishedOk", [])


@pytest.mark.parametrize(("choice", "left"), [("clear", "second"), ("withdraw", "first")])
def test_of_two_files_that_come_before_the_job_it_takes_the_one_that_is_left(given, choice, left):
    sim = batch(given)
    send(sim, "first"), send(sim, "second"), sim.wait("2h")
    assert loaded(sim) == "-"
    sim.send(f"event.{choice}", event="Feed")
    assert (loaded(sim), sim.alerts()) == (left, [])


def test_of_three_files_two_must_go(given):
    sim = batch(given)
    send(sim, "a"), send(sim, "b"), send(sim, "c"), sim.wait("2h"), sim.clears("Feed")
    assert (loaded(sim), repeats(sim)) == ("-", 1)
    sim.clears("Feed")
    assert (loaded(sim), repeats(sim)) == ("c", 0)


def test_clearing_one_correction_leaves_the_other_held(given):
    sim = batch(given)
    send(sim, "monday"), sim.wait("2h"), send(sim, "b"), send(sim, "c"), sim.clears("Feed"), sim.wait("1d")
    assert (loaded(sim), repeats(sim)) == ("monday -", 1)


def test_an_exact_copy_does_not_hold_up_the_first(given):
    sim = batch(given)
    send(sim, "monday"), send(sim, "copy", digest="monday"), sim.wait("26h")
    assert loaded(sim) == "monday -"


def test_a_bad_file_that_was_cleared_unused_may_be_sent_again(given):
    sim = batch(given)
    send(sim, "bad"), sim.clears("Feed"), send(sim, "good"), sim.wait("2h")
    assert (loaded(sim), sim.alerts()) == ("good", [])


def test_a_correction_of_the_next_morning_is_noticed_when_that_days_file_comes(given):
    sim = batch(given)
    send(sim, "monday"), send_at(sim, "02 09:00", "again")
    tuesday = send_at(sim, "02 17:00", "tuesday")
    sim.wait("2h")
    monday_job = sim.jobs("Load")[0].id
    assert "or release all but the one" in sim.refusal("job.restart", job=monday_job, new_events=True)
    sim.send("event.release", event="Feed", id=tuesday)
    assert loaded(sim) == "monday -"
    sim.act("restart", monday_job, new_events=True), sim.wait("5m")
    assert (loaded(sim), sim.alerts()) == ("again tuesday", [])


def test_a_correction_at_the_weekend_is_not_mondays_file(given):
    sim = batch(given, schedules=NIGHTLY.replace("* * *", "* * 1-5"), start="2027-03-05 17:00")
    send(sim, "friday"), send_at(sim, "06 17:00", "again"), send_at(sim, "08 17:00", "monday"), sim.wait("2h")
    assert (loaded(sim), repeats(sim)) == ("friday -", 1)


@pytest.mark.parametrize("name", ["feed_20270301", "feed-2027-03-01_v2", "20270201_20270301.1", "7_2027030123"])
def test_a_date_in_the_name_keeps_a_correction_from_a_job_that_is_already_waiting(given, name):
    sim = batch(given, schedules=AT_MIDNIGHT, start="2027-02-28 23:00")
    send_at(sim, "01 17:00", "feed_20270301"), send_at(sim, "02 09:00", name)
    assert (loaded(sim), repeats(sim)) == ("feed_20270301 -", 1)


def test_files_named_for_several_dates_may_come_together(given):
    sim = batch(given)
    send(sim, "f20270301"), send(sim, "f20270302"), send(sim, "f20270303"), sim.wait("50h")
    assert (loaded(sim), sim.alerts()) == ("f20270301 f20270302 f20270303", [])


@pytest.mark.parametrize("name", ["feed", "contract_20200101", "account_20279999"])
def test_one_file_a_day_is_never_held(given, name):
    sim = batch(given)
    for day in range(3):
        send(sim, name, digest=str(day)), sim.wait("1d")
    assert (sim.statuses(), sim.alerts()) == ("FinishedOk FinishedOk FinishedOk", [])


@pytest.mark.parametrize(
    "times",
    [("01 23:55", "03 00:05", "03 23:55", "04 23:55"), ("01 20:00", "03 03:00", "03 20:00", "04 20:00")],
    ids=["around midnight", "one is late"],
)
def test_files_that_come_the_evening_before_their_jobs_are_no_repeats(given, times):
    sim = batch(given, schedules=NIGHTLY.replace("18", "2"))
    for time, name in zip(times, "abcd", strict=True):
        send_at(sim, time, name)
    sim.wait("7h")
    assert (loaded(sim), sim.alerts()) == ("a b c d", [])
    send(sim, "again")
    assert repeats(sim) == 1


def test_a_file_whose_agent_gave_no_text_for_its_path_is_counted_like_any_other(given):
    sim = batch(given)
    sim.report(FileArrived(*UNSTAMPED, "Feed", "edge:a", "1", {"path": None})), send(sim, "again")
    assert sim.alerts() == ["file_repeated"]


def test_a_release_lets_the_files_through_in_turn(given):
    sim = batch(given)
    assert "is not held" in sim.refusal("event.release", event="Feed")
    assert "did you mean" in sim.refusal("event.release", event="Fead")
    send(sim, "a"), send(sim, "b"), send(sim, "c"), sim.wait("2h")
    sim.send("event.release", event="Feed")
    assert sim.alerts() == []
    sim.wait("2d")
    assert loaded(sim) == "a b c"


def test_acknowledging_the_alert_releases_nothing_and_the_next_file_brings_it_back(given):
    sim = batch(given)
    send(sim, "monday"), sim.wait("2h"), send(sim, "again"), sim.acknowledge_all()
    send_at(sim, "02 17:00", "tuesday"), sim.wait("2h")
    assert loaded(sim) == "monday -"
    assert "“/in/tuesday.csv” waits behind Feed" in sim.alert_text("file_repeated")


def test_a_held_file_that_expires_lets_the_next_through(given):
    sim = batch(given, event="expire_after: 23h")
    send(sim, "monday"), sim.wait("2h"), send(sim, "again"), send_at(sim, "02 17:00", "tuesday"), sim.wait("2h")
    assert (loaded(sim), repeats(sim)) == ("monday tuesday", 0)


def test_a_job_that_is_stuck_on_an_old_date_hides_no_correction(given):
    sim = batch(given)
    sim.submit("Load", date="2027-02-20", hold=True)
    for day in "123":
        send_at(sim, f"0{day} 17:00", day)
    sim.wait("2h"), send(sim, "again")
    assert repeats(sim) == 1


@pytest.mark.parametrize("key", [None, DATE])
@pytest.mark.parametrize("choice", ["restart", "clear", "withdraw"])
def test_the_operators_choice_closes_the_alert(given, choice, key):
    sim = batch(given, event="keyed: date" if key else "")
    send(sim, "aa", key), sim.wait("1m" if choice == "withdraw" else "2h"), send(sim, "bb", key)
    assert repeats(sim) == 1
    if choice == "restart":
        sim.act("restart", sim.job("Load").id, new_events=True)
    else:
        sim.send(f"event.{choice}", event="Feed", key=key)
    assert repeats(sim) == 0


def test_clearing_a_dated_file_that_a_waiting_job_keeps_leaves_the_alert_open(given):
    sim = batch(given, event="keyed: date")
    sim.send("queue.hold", queue="default"), send(sim, "aa", DATE), sim.wait("2h"), send(sim, "bb", DATE)
    sim.send("event.clear", event="Feed", key=DATE), sim.send("queue.release", queue="default"), sim.wait("5m")
    assert (loaded(sim), repeats(sim)) == ("aa", 1)
    sim.act("restart", sim.job("Load").id, new_events=True)
    assert (loaded(sim), repeats(sim)) == ("bb", 0)


@pytest.mark.parametrize("choice", ["clear", "withdraw"])
@pytest.mark.parametrize("gap", ["1m", "2h"], ids=["before the job", "after it"])
def test_dropping_one_of_two_dated_corrections_leaves_the_alert_open(given, gap, choice):
    sim = batch(given, event="keyed: date")
    send(sim, "aa", DATE), sim.wait(gap), send(sim, "bb", DATE)
    last = send(sim, "cc", DATE)
    sim.send("event.clear", event="Feed", key=DATE) if choice == "clear" else sim.send("event.withdraw", id=last)
    assert repeats(sim) == 1
    sim.send("event.clear", event="Feed", key=DATE)
    assert repeats(sim) == 0


@pytest.mark.parametrize("end", ["clear", "expiry"])
def test_a_dated_file_that_stands_in_for_the_first_can_be_corrected_in_turn(given, end):
    sim = batch(given, event="keyed: date, expire_after: 30m")
    send(sim, "aa", DATE), sim.wait("20m"), send(sim, "bb", DATE)
    sim.send("event.clear", event="Feed", key=DATE) if end == "clear" else sim.wait("15m")
    sim.submit("Load"), sim.wait("5m"), sim.acknowledge_all()
    assert loaded(sim) == "bb"
    send(sim, "cc", DATE)
    assert "“/in/cc.csv” is a second file" in sim.alert_text("file_repeated")


@pytest.mark.parametrize("how", ["restart", "another job"])
@pytest.mark.parametrize(("again", "alerts"), [("aa", 1), ("bb", 0)])
def test_a_dated_file_is_compared_with_the_one_that_was_loaded_last(given, how, again, alerts):
    sim = batch(given, event="keyed: date")
    send(sim, "aa", DATE), sim.wait("2h"), send(sim, "bb", DATE)
    sim.act("restart", sim.job("Load").id, new_events=True) if how == "restart" else sim.submit("Load")
    sim.wait("5m"), sim.acknowledge_all()
    send(sim, again, DATE)
    assert repeats(sim) == alerts


def test_a_dated_file_is_noticed_days_later_unless_it_is_the_same_again(given):
    sim = batch(given, event="keyed: date", schedules="{}")
    send(sim, "aa", DATE), sim.submit("Load"), sim.wait("3d"), send(sim, "aa", DATE), send(sim, "cc", "2027-03-04")
    assert repeats(sim) == 0
    send(sim, "bb", DATE)
    assert f"for {DATE}" in sim.alert_text("file_repeated")


@pytest.mark.parametrize(
    "options",
    [
        {"wait": "auto_submit: always"},
        {"schedules": NIGHTLY.replace("18", "6,18")},
        {"schedules": "{A: {cron: '0 18 * * *', submit: Load}, B: {cron: '0 18 * * *', submit: Load}}"},
        {"schedules": "{}"},
        {"event": "several_a_day: true"},
    ],
    ids=["each submits a job", "twice a day", "two jobs at once", "submitted at will", "declared"],
)
def test_several_a_day_can_be_normal(given, options):
    sim = batch(given, **options)
    for digest in "abc":
        send(sim, digest), sim.wait("10m")
    assert (sim.alerts(), sim.entries("file.held")) == ([], [])


def test_a_second_file_that_a_job_of_its_date_was_waiting_for_is_taken(given):
    sim = batch(given)
    send(sim, "aa"), sim.wait("2h"), sim.submit("Load"), send(sim, "bb")
    assert (loaded(sim), sim.alerts()) == ("aa bb", [])


def test_a_schedule_for_the_morning_and_one_for_the_evening_take_two_a_day(given):
    sim = batch(given, schedules="{A: {cron: '0 18 * * *', submit: Load}, B: {cron: '0 22 * * *', submit: Load}}")
    send(sim, "aa"), sim.wait("2h"), send(sim, "bb")
    assert sim.alerts() == []


def test_a_late_file_counts_for_the_date_whose_job_waited_for_it(given):
    sim = batch(given)
    sim.wait("14h"), send(sim, "yesterday"), sim.wait("10h"), send(sim, "today")
    assert sim.alerts() == []
    send(sim, "correction")
    assert repeats(sim) == 1


def test_the_files_of_an_outage_count_for_the_dates_that_are_caught_up(given):
    sim = given(f"""
        events: {{Feed: {{}}}}
        jobs: {{Load: {{run: load, in_order: true, wait: [{{event: Feed, clears: true}}]}}}}
        schedules: {NIGHTLY}""")
    sim.stop_for("3d")
    for digest in "abcd":
        send(sim, digest)
    assert sim.alerts() == []
    send(sim, "correction")
    assert repeats(sim) == 1


def test_a_job_that_comes_to_wait_for_a_held_file_brings_the_alert_back(given):
    sim = batch(given)
    send(sim, "monday"), sim.wait("2h")
    held = send(sim, "again")
    send_at(sim, "02 17:00", "tuesday"), sim.acknowledge_all(), sim.wait("2h")
    assert f"waits for Feed ({held}), a file that is held" in sim.alert_text("file_repeated")
    assert f"`latchlog why {held}`" in sim.alert_text("file_repeated")


def test_the_correction_of_a_restart_that_is_cancelled_stays_held_and_the_alert_gives_a_way_on(given):
    sim = batch(given)
    send(sim, "monday"), sim.wait("2h"), send(sim, "again"), sim.send("queue.hold", queue="default")
    job = sim.job("Load").id
    sim.act("restart", job, new_events=True), sim.act("cancel", job), sim.send("queue.release", queue="default")
    sim.wait("1d")
    assert loaded(sim) == "- -"
    assert "restart the job and then release the event" in sim.alert_text("event_returned")
    sim.act("restart", job), sim.send("event.release", event="Feed")
    assert (loaded(sim), sim.alerts()) == ("again -", [])


def test_declaring_several_a_day_releases_what_is_held(given):
    sim = batch(given)
    send(sim, "a"), send(sim, "b"), sim.wait("2h")
    sim.define(definitions(event="several_a_day: true"))
    assert (loaded(sim), sim.alerts()) == ("a", [])


@pytest.mark.parametrize("name", ["feed", "feed_{:%Y%m%d}"])
@pytest.mark.parametrize("days", [3, 45])
def test_the_files_of_a_backfill_may_come_at_once(given, name, days):
    sim = batch(given)
    dates = [date.fromisoformat(DATE) - timedelta(days=days - each) for each in range(days)]
    sim.send("schedule.backfill", schedule="Nightly", first=str(dates[0]), last=str(dates[-1]))
    for day in dates:
        send(sim, name.format(day), digest=str(day))
    sim.wait("50m")
    assert [job.taken["Feed"].data["digest"] for job in sim.jobs("Load")] == list(map(str, dates))
    assert sim.alerts() == []


def test_old_files_with_dates_in_their_names_may_lie_in_the_folder_at_the_first_start(given):
    sim = batch(given)
    for age in range(60, 0, -1):
        send(sim, f"feed_{date.fromisoformat(DATE) - timedelta(days=age)}")
    assert sim.alerts() == []


def test_a_file_that_a_job_submitted_by_hand_used_is_not_the_next_dates(given):
    sim = batch(given, start=f"{DATE} 19:00")
    send(sim, "monday"), sim.submit("Load"), send_at(sim, "02 17:00", "tuesday"), sim.wait("2h")
    assert (loaded(sim), sim.alerts()) == ("monday tuesday", [])


def test_a_correction_of_a_file_from_before_any_were_counted_is_noticed(given):
    sim = batch(given)
    sim.raises("Feed", data={"path": "/in/monday.csv"}), sim.wait("2h"), send(sim, "again")
    send_at(sim, "02 17:00", "tuesday"), sim.wait("2h")
    assert (loaded(sim), repeats(sim)) == ("monday -", 1)


def test_a_correction_with_no_date_among_files_named_for_the_day_before_is_noticed(given):
    sim = batch(given, start="2027-03-02 16:00")
    send_at(sim, "02 17:00", "20270301"), send_at(sim, "03 09:00", "fixed"), send_at(sim, "03 17:00", "20270302")
    sim.wait("2h")
    assert (loaded(sim), repeats(sim)) == ("20270301 -", 1)


def test_a_copy_that_came_before_the_job_stays_held_once_the_first_is_used(given):
    sim = batch(given, start="2027-03-02 16:00")
    send(sim, "20270301"), send(sim, "20270301_copy", digest="20270301"), sim.wait("27h")
    assert loaded(sim) == "20270301 -"


def test_a_sender_whose_file_for_monday_comes_on_saturday_is_asked_about_once(given):
    sim = batch(given, schedules="{Nightly: {cron: '0 0 * * 1-5', submit: Load}}", start="2027-03-01 23:00")
    for day in 2, 3, 4, 5, 6:
        send_at(sim, f"0{day} 01:00", f"f{day}")
    sim.send("event.release", event="Feed")
    for day in 9, 10, 11, 12, 13, 16, 17, 18, 19, 20:
        send_at(sim, f"{day:02} 01:00", f"f{day}")
    assert len(sim.entries("file.held")) == 1


@pytest.mark.parametrize(
    ("members", "is_held"),
    [
        ("{Load: {}, Other: {}}", True),
        ("{Load: {}, Other: {after: Load}}", False),
        ("{Load: {}, Again: {job: Load}}", False),
    ],
    ids=["side by side", "one after the other", "the same job twice"],
)
def test_a_workflow_may_use_up_several_files(given, members, is_held):
    sim = given(f"""
        events: {{Feed: {{}}}}
        jobs:
          Load: {{run: load, wait: [{{event: Feed, clears: true}}]}}
          Other: {{run: load, wait: [{{event: Feed, clears: true}}]}}
        workflows: {{W: {{jobs: {members}}}}}
        schedules: {AS_A_RUN}""")
    send(sim, "a"), send(sim, "b")
    assert repeats(sim) == is_held


@pytest.mark.parametrize(
    ("other", "differs"),
    [
        ({"event": "several_a_day: true"}, True),
        ({"event": "description: Daily"}, False),
        ({"schedules": NIGHTLY.replace("Nightly", "Renamed")}, True),
        ({"schedules": "{}"}, True),
    ],
)
async def test_a_what_if_judges_files_by_its_own_definitions(given, other, differs):
    sim = batch(given)
    send(sim, "monday"), sim.wait("2h"), send(sim, "again"), send_at(sim, "02 17:00", "tuesday"), sim.wait("2h")
    sim.send("event.release", event="Feed")
    assert (await replayed(sim.log, harness.loaded(definitions(**other)))).ok is not differs


def test_a_held_file_takes_no_dates_place_in_the_line(given):
    sim = batch(given, schedules=NIGHTLY.replace("Load", "Load, overlap: allow"))
    send(sim, "monday"), sim.wait("2h"), send(sim, "again")
    send_at(sim, "03 19:00", "tuesday"), send(sim, "wednesday")
    sim.clears("Feed"), sim.wait("1h")
    assert loaded(sim) == "monday tuesday wednesday"
    send(sim, "wednesday again")
    assert "for 2027-03-03, so it is held" in sim.alert_text("file_repeated")
