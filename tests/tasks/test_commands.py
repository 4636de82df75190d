import hashlib
import json
import os
import sys
from pathlib import Path
from urllib.parse import quote_from_bytes

import pytest

from latchlog.engine.model.entries import TaskEnded, TaskStarted
from latchlog.engine.model.records import Output, Secret, TakenEvent
from tests.tasks.harness import PASSWORD, SECRET, UNTIL_GO, is_alive
from tests.waiting import until

DESCRIBE = '> "$LATCHLOG_DESCRIPTION_FILE"'


async def test_a_command_reports_its_start_end_and_output(site, runner):
    launch = site.launch(f"pwd; echo problem >&2; cat; echo 'ten rows' {DESCRIBE}; exit 3")
    ended = await site.run(runner, launch)
    output = f"{site.directory}\nproblem\n".encode()
    assert [type(report) for report in site.reports] == [TaskStarted, TaskEnded]
    assert (ended.exit_code, ended.description, ended.error, ended.lost) == (3, "ten rows", None, False)
    assert site.reports[0].at <= ended.at
    assert site.output(launch) == output
    assert ended.output == Output(len(output), hashlib.sha256(output).hexdigest())
    assert not list((site.spool / "descriptions").iterdir())


async def test_output_can_be_read_while_the_task_runs(site, runner):
    launch = site.launch(f"printf working; {UNTIL_GO}")
    runner.launch(launch)
    await until(lambda: site.output(launch) == b"working")
    assert not site.find(TaskEnded, launch)


async def test_death_by_a_signal_is_128_plus_its_number(site, runner):
    assert (await site.run(runner, site.launch("kill -9 $$"))).exit_code == 137


async def test_arguments_are_never_parsed_as_shell(site, runner):
    launch = site.launch(("printf", "%s|", "$(touch x)", "a b", "*", ""))
    await site.run(runner, launch)
    assert site.output(launch) == b"$(touch x)|a b|*||"


async def test_a_program_is_found_from_the_directory_or_the_tasks_own_path(site, runner):
    script = site.directory / "tool"
    script.write_text("#!/bin/sh\nexit 7")
    script.chmod(0o755)
    assert (await site.run(runner, site.launch(("./tool",)))).exit_code == 7
    assert (await site.run(runner, site.launch(("tool",), env={"PATH": str(site.directory)}))).exit_code == 7


async def test_the_environment_has_the_jobs_values_and_none_of_the_engines_credentials(site, monkeypatch):
    for name in ("LATCHLOG_TOKEN", "PGPASSWORD", "ORDINARY"):
        monkeypatch.setenv(name, "engine's")
    launch = site.launch(
        (sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))"),
        env={"MODE": "fast"},
        parameters={"REGION": "EU", "MODE": "slow", "LATCHLOG_JOB_NAME": "forged"},
        events=(TakenEvent(1, "A", comment="resent", data=[1]), TakenEvent(2, "B", data={"path": "/in/a.csv"})),
    )
    async with site.runner() as runner:
        await site.run(runner, launch)
    seen = json.loads(site.output(launch))
    assert not {"LATCHLOG_TOKEN", "PGPASSWORD"} & seen.keys()
    assert [event["id"] for event in json.loads(seen["LATCHLOG_EVENTS"])] == [1, 2]
    expected = {
        "ORDINARY": "engine's",
        "REGION": "EU",
        "MODE": "fast",
        "LATCHLOG_JOB_ID": str(launch.job),
        "LATCHLOG_JOB_NAME": "Job",
        "LATCHLOG_DATE": "2027-03-01",
        "LATCHLOG_EVENT_FILE": "/in/a.csv",
        "LATCHLOG_EVENT_COMMENT": "resent",
    }
    assert {name: seen[name] for name in expected} == expected


ODD_NAME = "`touch x` $(touch x) 'a' \"b\", c\n[[x]].csv"


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ({"path": ODD_NAME}, ODD_NAME.encode()),
        ({"path": "caf\ufffd", "raw_path": quote_from_bytes(b"caf\xe9")}, b"caf\xe9"),
        ({"path": "a", "raw_path": 5}, b"a"),
        ({"path": "shown", "raw_path": "another"}, b"shown"),
        ({"path": ["a"]}, b""),
        ("path", b""),
    ],
)
async def test_the_event_file_is_one_literal_value(site, runner, data, expected):
    launch = site.launch('printf %s "$LATCHLOG_EVENT_FILE"', events=(TakenEvent(1, "File", data=data),))
    assert (await site.run(runner, launch)).exit_code == 0
    assert site.output(launch) == expected
    assert not os.listdir(site.directory)


@pytest.mark.parametrize(
    ("run", "fields", "reason"),
    [
        (("no-such-program",), {}, "cannot run no-such-program: No such file"),
        (("/etc/passwd",), {}, "Permission denied"),
        (("caf\udce9",), {}, "cannot run caf\ufffd"),
        (("x",), {"arguments": ((SECRET,),)}, "cannot run ***"),
        ((), {}, "no program"),
        ("true", {"directory": "/no/such/folder"}, "cannot enter the directory /no/such/folder"),
        (("echo", "a\0b"), {}, "NUL"),
        ("true", {"parameters": {"A": "\0"}}, "NUL"),
        ("true", {"parameters": {"A": "\ud800"}}, "surrogates"),
        ("true", {"parameters": {"A": "x" * 2**23}}, "too large"),
        ("true", {"env": {"A": (Secret("Gone", "1"),)}}, "'Gone' is missing"),
        ("true", {"run_as": "no-such-user"}, "no user named 'no-such-user'"),
    ],
)
async def test_a_failure_to_start_says_why(site, runner, run, fields, reason):
    ended = await site.run(runner, site.launch(run, **fields))
    assert site.reports == [ended]
    assert (ended.exit_code, ended.lost) == (None, False)
    assert reason.encode() in ended.error.encode()
    assert (await site.run(runner, site.launch("true"))).exit_code == 0


@pytest.mark.parametrize(
    ("program", "script", "mode", "hint"),
    [
        ("./load.sh", b"#!/bin/sh\r\ntrue\r\n", 0o755, "CRLF"),
        ("./load.sh", b"#!/bin/sh\ntrue\n", 0o644, "chmod +x"),
        ("load.sh", b"#!/bin/sh\ntrue\n", 0o755, "write ./load.sh"),
    ],
)
async def test_a_script_that_is_there_but_cannot_start_gets_a_hint(site, runner, program, script, mode, hint):
    path = Path(site.directory, "load.sh")
    path.write_bytes(script)
    path.chmod(mode)
    assert hint in (await site.run(runner, site.launch((program,)))).error


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (rf"printf 'caf\351\r\n' {DESCRIBE}", "caf\ufffd"),
        (f"set +o pipefail; yes € | tr -d '\\n' | head -c 100000 {DESCRIBE}", "€" * 1365),
        (f'echo "key $KEY" {DESCRIBE}', "key ***"),
        (f"set +o pipefail; yes $KEY | tr -d '\\n' | head -c 100000 {DESCRIBE}", "***" * (8192 // len(PASSWORD))),
        (f": {DESCRIBE}", None),
        ('mkfifo "$LATCHLOG_DESCRIPTION_FILE"', None),
        ('mkdir "$LATCHLOG_DESCRIPTION_FILE"', None),
        ('echo private > other; ln -s "$PWD/other" "$LATCHLOG_DESCRIPTION_FILE"', None),
    ],
    ids=["latin-1", "long", "secret", "secret at the cut", "empty", "fifo", "folder", "link"],
)
async def test_the_description_is_bounded_masked_text_from_a_plain_file(site, runner, run, expected):
    ended = await site.run(runner, site.launch(run, env={"KEY": (SECRET,)}))
    assert (ended.exit_code, ended.description) == (0, expected)


async def test_a_background_child_neither_holds_up_the_task_nor_dies_of_its_end(site, runner):
    launch = site.launch(f"({UNTIL_GO}; echo late; echo survived > note) & echo $! > pid; echo early")
    assert (await site.run(runner, launch)).exit_code == 0
    assert is_alive(await site.pid_in("pid"))
    site.go()
    await until(lambda: site.read("note"))
    assert site.output(launch) == b"early\n"


async def test_a_pipe_carries_bytes_untouched_and_each_task_has_its_own_outcome(site, runner):
    launch = site.launch(r"printf '%s\377' $KEY; echo note >&2; exit 2", "cat", "cat > got", env={"KEY": (SECRET,)})
    runner.launch(launch)
    assert [(await site.ended(launch, index)).exit_code for index in range(3)] == [2, 0, 0]
    assert (site.directory / "got").read_bytes() == PASSWORD.encode() + b"\xff"
    assert [site.output(launch, index) for index in range(3)] == [b"note\n", b"", b""]


async def test_a_producer_whose_consumer_is_done_dies_of_sigpipe(site, runner):
    launch = site.launch(("yes",), ("head", "-1"))
    runner.launch(launch)
    assert [(await site.ended(launch, index)).exit_code for index in range(2)] == [141, 0]


async def test_a_consumer_is_not_given_empty_input_when_its_producer_cannot_start(site, runner):
    launch = site.launch(("yes",), ("no-such-program",), "touch consumed")
    runner.launch(launch)
    assert [(await site.ended(launch, index)).exit_code for index in range(3)] == [141, None, None]
    assert not os.listdir(site.directory)
