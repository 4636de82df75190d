"""How JIL is read, what its jobs run, and what is left out."""

import re
import subprocess
from datetime import time, timedelta

import pytest

from latchlog.adapters.importers.jil import import_jil
from tests.importers.importing import at, imported_from, jil, reasons

EXPORT = """\
/* ----------------- load ----------------- */

insert_job: load   job_type: CMD
command: rm -f /tmp/load/* && ./load.sh status: 12\\:00 /* the old one is gone */
machine: pool
owner: batch@host1
permission: gx,wx
date_conditions: 1
days_of_week: mo,tu
start_times: "06:00,
   18:30"
description: "Loads /* all */ owner: ledger"
max_exit_success: 2
n_retrys: 3
max_run_alarm: 45
must_complete_times: "20:00"
application: LEDGER
# std_out_file: /gone
/* Was:
insert_job: retired */
insert_machine: pool
type: v
machine: host1
machine: host2
"""


def imported(folder, text):
    return imported_from(folder, import_jil, text)


def shell_of(folder, attributes, **env):
    """Starts the only job's text with its shell, and the folder as its home."""
    (job,) = imported(folder, jil(f"one; {attributes}"))[1].jobs.values()
    env |= {"HOME": str(folder), "PATH": "/usr/bin:/bin"}
    return subprocess.Popen([*job.shell, job.phases[0].tasks["main"].run], env=env, cwd=job.directory)


def test_attributes_become_keys(tmp_path):
    result, definitions = imported(tmp_path, EXPORT)
    (job,) = definitions.jobs.values()
    assert job.phases[0].tasks["main"].run == "cd\nrm -f /tmp/load/* && ./load.sh status: 12:00\n"
    assert (job.agent, definitions.agent_groups, job.run_as) == ("pool", {"pool": ("host1", "host2")}, "batch")
    assert (job.description, job.tags) == ("Loads /* all */ owner: ledger", ("LEDGER",))
    assert (job.ok_exit_codes, job.retries.count) == ((0, 1, 2), 3)
    assert (job.max_run_time, job.due) == (timedelta(minutes=45), time(20))
    assert definitions.schedules["load"].cron == ("0 6 * * mon,tue", "30 18 * * mon,tue")
    assert reasons(result, left_out=False) == {7: "permission is not carried over; use tokens with scopes"}


def test_files_read_the_same_however_they_were_saved(tmp_path):
    clean = imported(tmp_path, EXPORT)[0].yaml
    for saved in (
        EXPORT.encode("utf-8-sig"),
        EXPORT.replace("\n", "\r\n"),
        EXPORT.replace("\n", " \t\n\t").strip(),
        EXPORT.replace("job_type: CMD", "JOB_TYPE : c").replace("mo,tu", "Mon, TUESDAY").replace("\nowner", " owner"),
        re.sub(r'(start_times: )"(.*)"', "\\1\u201c\\2\u201d  # local time", EXPORT),
        ("/* Zo\xeb's */" + EXPORT).encode("latin-1"),
    ):
        assert imported(tmp_path, saved)[0].yaml == clean


def test_updates_and_deletes_are_carried_out(tmp_path):
    text = jil("a; n_retrys: 1", "b", "BOX", "c; box_name: BOX")
    jobs = imported(tmp_path, text + "update_job: a\nn_retrys: 4\ndelete_job: b\ndelete_box: BOX\n")[1].jobs
    assert {name: job.retries.count for name, job in jobs.items()} == {"a": 4}


def test_all_that_a_job_lacks_is_named_at_once_with_how_to_export_it(tmp_path):
    job = f"a; box_name: BOX; condition: s(b) & v(OPEN) = 1 | f(c); {at('01:00')}; exclude_calendar: Bank"
    (reason,) = reasons(imported(tmp_path, jil(job))[0]).values()
    exports = ["autorep -J BOX -q", "autorep -J b -q", "autorep -J c -q", "autocal_asc -s Bank -E FILE"]
    assert re.findall("`(.*?)`", reason) == exports


def test_an_undefined_machine_is_an_agent_and_a_service_desk_is_only_noted(tmp_path):
    result, definitions = imported(tmp_path, jil("a; machine: host9; svcdesk_pri: 2"))
    assert definitions.jobs["a"].agent == "host9"
    assert "svcdesk_pri is not carried over" in reasons(result, left_out=False)[4]


def test_a_job_that_is_only_updated_is_counted(tmp_path):
    result, _ = imported(tmp_path, jil("a") + "update_job: b\ncommand: true\n")
    assert (result.carried, result.total) == (1, 2)
    assert "write insert_job" in reasons(result)[4]


@pytest.mark.parametrize("written", ["$$DAY", "$${DAY}", "$$(DAY)"])
def test_a_global_can_be_written_in_three_ways(tmp_path, written):
    assert shell_of(tmp_path, f"command: echo {written}/x # y >out; std_out_file: out", GLOBAL_DAY="1").wait() == 0
    assert (tmp_path / "out").read_text() == "1/x\n"


def test_a_command_gets_its_profile_files_and_globals(tmp_path):
    (tmp_path / "profile").write_text("LOGS=$HOME\n")
    (tmp_path / "in").write_text("given\n")
    for name in "out log", "err":
        (tmp_path / name).write_text("old\n")
    files = 'profile: ./profile; std_in_file: in; std_out_file: "$LOGS/out log"; std_err_file: >err'
    command = """command: cat;echo '$${DAY}' "it's $$DAY" >&2"""
    assert shell_of(tmp_path, f"{files}; {command}", GLOBAL_DAY="$(exit 1) x").wait() == 0
    assert (tmp_path / "out log").read_text() == "old\ngiven\n"
    assert (tmp_path / "err").read_text() == "$(exit 1) x it's $(exit 1) x\n"
    env = imported(tmp_path, jil(f'one; {command}; envvars: A="1,$B", C=$$DAY'))[1].jobs["one"].env
    assert env == {"AUTO_JOB_NAME": "[[$JOB NAME]]", "GLOBAL_DAY": "[[DAY]]", "A": "1,$$B", "C": "[[DAY]]"}


def test_a_file_watcher_waits_for_a_file_that_is_large_enough(tmp_path):
    (file := tmp_path / "day 1.csv").write_text("abc")
    attributes = "job_type: FW; watch_file: $HOME/day *.csv; watch_file_min_size: 4; watch_interval: 1"
    with shell_of(tmp_path, attributes) as watcher:
        try:
            with pytest.raises(subprocess.TimeoutExpired):
                watcher.wait(1.5)
            file.write_text("abcd")
            assert watcher.wait(60) == 0
        finally:
            watcher.kill()


@pytest.mark.parametrize("pattern", ["report (1).csv", "$(echo report) (?).csv", "`echo report` (*"])
def test_a_watched_name_may_hold_brackets_and_a_command(tmp_path, pattern):
    (tmp_path / "report (1).csv").write_text("abc")
    with shell_of(tmp_path, f"job_type: FT; watch_file: $HOME/{pattern}") as watcher:
        try:
            assert watcher.wait(30) == 0
        finally:
            watcher.kill()


@pytest.mark.parametrize(
    ("attribute", "reason"),
    [
        ("job_type: SQL", "none of BOX"),
        ("data_conditions: 1", "did you mean 'date_conditions'"),
        ("chk_files: /tmp 100", "check the free space"),
        ("status: ON_ICE", "status is not carried over"),
        ("condition: s(elsewhere^PRD)", "a job of another instance"),
        ("condition: s(good) &", "out of place"),
        ("condition: " + "(" * 999 + "s(good)" + ")" * 999, "nested too deeply"),
        ("condition: sucess(good)", "can't be read"),
        ("box_name: good", "not a box"),
        ("box_name: NOWHERE", "these files don't define"),
        ("command: sendevent -E FORCE_STARTJOB -J good", "steers AutoSys"),
        ("command: C\\:\\jobs\\load.bat", "for Windows"),
        ("n_retrys: many", "whole number"),
        ("resources: (Db, QUANTITY=1)", "`autorep -V Db -q`"),
        ("date_conditions: 1; run_calendar: Ends", "`autocal_asc -s Ends -E FILE`"),
        ("date_conditions: 1; start_times: 25:00", "not a time"),
        (f"{at('01:00')}; timezone: Londres", "not known"),
        (f'{at("01:00")}; run_window: "02:00-03:00"', "leaves out a start time"),
        ("and some more words", "not attribute: value"),
    ],
    ids=lambda text: text[:30],
)
def test_a_job_is_left_out_with_those_that_depend_on_it(tmp_path, attribute, reason):
    text = jil("good", "near; condition: s(bad)", "far; condition: s(good) | s(near)", f"bad; {attribute}")
    result, definitions = imported(tmp_path, text)
    given = reasons(result)
    assert (list(definitions.jobs), result.carried, result.total) == (["good"], 1, 4)
    assert given.pop(7) == "near: condition names bad, which is left out"
    assert given.pop(11) == "far: condition names near, which is left out"
    assert reason in given.pop(text.count("\n"))


def test_what_the_checks_refuse_is_left_out_too(tmp_path):
    result, definitions = imported(tmp_path, jil("good", "bad; command: echo [[A]]", "near; condition: s(bad)"))
    assert (list(definitions.jobs), list(reasons(result))) == (["good"], [4, 10])


def test_nothing_may_count_on_a_box_that_lacks_a_job(tmp_path):
    members = "good; box_name: BOX", "bad; box_name: BOX; job_type: SQL"
    result, definitions = imported(tmp_path, jil("BOX", *members, "next; condition: s(BOX)"))
    assert list(definitions.jobs) == list(definitions.workflows["BOX"].jobs) == ["good"]
    assert "next: condition names BOX, which lacks bad" in reasons(result).values()
    result, _ = imported(tmp_path, jil("BOX", members[0], f"{members[1]}; box_terminator: 1"))
    assert result.carried == 0


def test_circles_are_left_out(tmp_path):
    circle = "a; box_name: BOX; condition: s(b)", "b; box_name: BOX; condition: s(a)"
    result, _ = imported(tmp_path, jil("BOX", *circle, "P; box_name: Q", "Q; box_name: P", "good"))
    assert (result.carried, len(reasons(result))) == (1, 5)


def test_a_long_chain_is_imported(tmp_path):
    chain = (f"j{number}; box_name: BOX; condition: s(j{number - 1})" for number in range(1999, 0, -1))
    assert imported(tmp_path, jil("BOX", *chain, "j0; box_name: BOX"))[0].carried == 2001
