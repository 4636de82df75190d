import os
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from latchlog.adapters.importers.crontab import import_crontabs
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.rules.text.variables import resolve_value
from latchlog.engine.simulation.simulator import SimulatedOutcome, Simulation
from tests.importers.importing import imported_from, reasons

CRONTAB = """\
# m h dom mon dow command
MAILTO = ops@example.com, ann
REGION="EU "

# Closes the books
30 22 * * mon-fri  cd /srv && ./close.sh >> close.log 2>&1
MAILTO=""
SHELL=/bin/bash
HOME=/srv
#0 1 * * * ./retired.sh
@daily\t/usr/bin/python3 /srv/close.py
"""


def crontab(folder, text, **options):
    return imported_from(folder, import_crontabs, text, **options)


def printed_by(folder, text):
    """Runs the only job's text, with its shell and variables."""
    (job,) = crontab(folder, text)[1].jobs.values()
    env = {name: resolve_value(value, str) for name, value in job.env.items()}
    argv = [*job.shell, job.phases[0].tasks["main"].run]
    return subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True, text=True).stdout


def test_settings_apply_to_the_lines_below_them(tmp_path):
    imported, definitions = crontab(tmp_path, CRONTAB)
    first, second = definitions.jobs["close"], definitions.jobs["close.2"]
    assert (imported.carried, imported.total, list(reasons(imported, left_out=False))) == (2, 2, [2])
    assert (first.shell, first.directory) == (("/bin/sh", "-c"), os.path.expanduser("~"))
    assert first.env == {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin", "REGION": "EU "}
    assert first.description == "Closes the books"
    assert [(each.status, each.command.to) for each in first.triggers] == [
        ("Failed", ("ops@example.com", "ann@localhost"))
    ]
    assert (second.shell, second.directory) == (("/bin/bash", "-c"), "/srv")
    assert (second.description, second.triggers) == (None, ())


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("* * * * * false; false | true; echo on", "on\n"),
        (r"* * * * * echo 50\% '#' of it", "50% # of it\n"),
        (r"* * * * * cat; echo end%one $HOME%%INPUT%2\%", "one $HOME\n\nINPUT\n2%\nend\n"),
        ("* * * * * cat%one%", "one\n"),
        ('A=$HOME/${B:-x} # kept\n* * * * * echo "$A"', "$HOME/${B:-x} # kept\n"),
        ("-* * * * * -n echo quiet", "quiet\n"),
    ],
)
def test_a_line_means_what_it_did_to_the_shell(tmp_path, text, printed):
    assert printed_by(tmp_path, text) == printed


def test_jobs_overlap_without_limit_and_missed_times_are_not_made_up(tmp_path):
    _, definitions = crontab(tmp_path, "* * * * * ./slow.sh")
    simulation = Simulation(datetime(2027, 3, 1, tzinfo=UTC), {"slow": SimulatedOutcome(takes=timedelta(days=1))})
    simulation.apply(definitions)
    simulation.advance(timedelta(minutes=40, seconds=30))
    simulation.down(timedelta(minutes=10))
    assert [job.status for job in simulation.all_records()] == ["Running"] * 40


def test_the_system_form_names_a_user(tmp_path):
    text = "0 1 * * * backup ./dump.sh\n0 2 * * * root ./trim.sh\n"
    (tmp_path / "cron.d").mkdir()
    for options in {"system": True}, {"name": "cron.d/nightly"}:
        jobs = crontab(tmp_path, text, **options)[1].jobs
        assert {name: job.run_as for name, job in jobs.items()} == {"dump": "backup", "trim": "root"}
    assert reasons(crontab(tmp_path, text)[0]) == dict.fromkeys(
        [1, 2], "line 2 names a user before its command; add --system"
    )
    assert crontab(tmp_path, "@daily ./a.sh", user="ann")[1].jobs["a"].run_as == "ann"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("@reboot ./a.sh", "@reboot is not a time"),
        ("@often ./a.sh", "no time named @often"),
        ("60 * * * * ./a.sh", "'60' is not a minute"),
        ("*/0 * * * * ./a.sh", "is not a minute"),
        ("0 0 L * * ./a.sh", "is not a day of month"),
        ("0 22-2 * * * ./a.sh", "crons disagree"),
        ("5/10 * * * * ./a.sh", "crons disagree"),
        ("0 0 1 * * * ./a.sh", "sixth time field"),
        ("0 0 * * ./a.sh", "five time fields"),
        ("export A=1", "neither NAME=value"),
        ("CRON_TZ=Europe/Londn\n0 0 * * * ./a.sh", "Europe/London"),
        ("A=[[B]]\n0 0 * * * ./a.sh", "read as a token"),
        ("LATCHLOG_DATE=1\n0 0 * * * ./a.sh", "set by the engine"),
        ("0 0 * * * echo [[B]]", "can't stand in a shell line"),
        ("SHELL=/bin/tcsh\n0 0 * * * cat%text", "only for sh"),
        ("0 0 * * * cat caf\udce9", "not UTF-8"),
    ],
)
def test_a_line_that_cannot_be_carried_over_is_left_out(tmp_path, text, reason):
    imported, definitions = crontab(tmp_path, f"@daily ./good.sh\n{text}\n".encode(errors="surrogateescape"))
    ((line, given),) = reasons(imported).items()
    assert (line, imported.carried, imported.total) == (2 + text.count("\n"), 1, 2)
    assert reason in given
    assert list(definitions.jobs) == list(definitions.schedules) == ["good"]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("0 0 31 2 * ./a.sh", "has no schedule"),
        ("10~20 0 * * * ./a.sh", "at random"),
        ("0 0 * * * date +%F", "ends at the first %"),
        ("0,30 1 * * * ./a.sh", "starts once"),
        ("DB_PASSWORD=x\n0 0 * * * ./a.sh", "--secret"),
    ],
)
def test_other_differences_are_noted(tmp_path, text, note):
    imported, _ = crontab(tmp_path, text, timezone="Europe/London")
    assert imported.carried == 1
    assert any(note in each.text for each in imported.notes if each.place.line == 1)


def test_files_read_the_same_however_they_were_saved(tmp_path):
    clean = crontab(tmp_path, CRONTAB)[0].yaml
    for saved in (
        CRONTAB.encode("utf-8-sig"),
        CRONTAB.replace("\n", "\r\n"),
        CRONTAB.replace("\n", " \t\n  ").strip(),
        CRONTAB.replace("mon-fri", "Monday-FRI"),
        ("# Zo\xeb's\n\n" + CRONTAB).encode("latin-1"),
    ):
        assert crontab(tmp_path, saved)[0].yaml == clean
    with pytest.raises(LatchlogError, match="save it as UTF-8"):
        crontab(tmp_path, CRONTAB.encode("utf-16"))
