"""How text becomes definitions: spellings, shorthands, YAML's features and its limits."""

import json
from datetime import UTC, date, datetime, time, timedelta

import pytest
from msgspec import Struct
from msgspec.structs import replace

from latchlog.adapters.definitions import Node, convert, load, parse_documents
from latchlog.engine.model.commands import Command, KillJob, RaiseEvent, SubmitJob
from latchlog.engine.model.definitions import After, Phase, Raise, Retries, Task, Wait, WindowCondition, WorkflowJob
from latchlog.engine.model.errors import InvalidDefinitions
from latchlog.engine.model.limits import Limits
from tests.definitions.loaded import loaded, problems_of


def test_text_keeps_its_spelling():
    values = ["010", "1.10", "no", "17:30", "1e3", "2027-01-01", "True", "0x1F", "1_000"]
    text = "properties: {" + ", ".join(f"p{index}: {value}" for index, value in enumerate(values)) + "}"
    assert list(loaded(text).definitions.properties.values()) == values


def test_keys_and_keywords_read_in_any_case():
    template = """
        {0}: {{Feed: }}
        jobs: {{Load: {{wait: [{{event: Feed, {1}: {2}, clears: {3}}}], raise: [{{event: Feed, status: {4}}}]}}}}
    """
    clean = loaded(template.format("events", "auto_submit", "only_one", "true", "FinishedOk"))
    other = loaded(template.format("EVENTS", "Auto-Submit", "OnlyOne", "Yes", "finished_ok"))
    # Each load has its own function for finding lines.
    assert replace(other, locate=clean.locate) == clean


def test_shorthands():
    definitions = loaded("""
        events: {Feed: }
        windows: {Night: {open: {from: 9:30 pm, until: 24:00, days: Fri-Monday, months: [Jan, nov-dec, 6]}}}
        jobs:
          Load:
            python: loading:main
            inline: true
            wait: {event: Feed, window: Night}
            raise: Feed
            retries: 2
            planned_end: 6:00
            late_to_finish_after: 0
          Report:
        workflows:
          Both: {jobs: [Load, Report]}
          Chain: {jobs: {Load: , Report: {after: Load}}}
    """).definitions
    job, [opening] = definitions.jobs["Load"], definitions.windows["Night"].open
    assert job.phases == (Phase("main", {"main": Task(python="loading:main", inline=True)}),)
    assert (job.wait, job.raises) == ((Wait("Feed", window=WindowCondition("Night")),), (Raise("Feed"),))
    assert (job.retries, job.planned_end, job.planned_end_at) == (Retries(2), None, time(6))
    assert (opening.start, opening.until) == (time(21, 30), time(0))
    assert (opening.days, opening.months) == (("fri", "sat", "sun", "mon"), (1, 11, 12, 6))
    assert definitions.workflows["Both"].jobs == {"Load": WorkflowJob(), "Report": WorkflowJob()}
    assert definitions.workflows["Chain"].jobs["Report"].after == (After("Load"),)


@pytest.mark.parametrize(
    "written", ["2027-12-24", "2027/12/24", "24.12.2027", "12/24/2027", "24 Dec 2027", "December 24, 2027"]
)
def test_dates_that_can_mean_only_one_day(written):
    calendars = loaded(f"calendars: {{Bank: {{holidays: '{written}'}}}}").definitions.calendars
    assert calendars["Bank"].holidays == (date(2027, 12, 24),)


@pytest.mark.parametrize(("written", "size"), [("010", 10), ("1.5 kB", 1500), ("2MiB", 2 * 2**20), ("7B", 7)])
def test_sizes(written, size):
    events = loaded(f"events: {{Feed: {{files: {{directory: in, min_size: {written}}}}}}}").definitions.events
    assert events["Feed"].files[0].min_size == size


def test_anchors_and_merge_keys():
    jobs = loaded("""
        x-base: &base {priority: 1, run: base}
        x-more: &more {priority: 2, max_run_time: 1h}
        jobs:
          Load: {run: load, <<: [*base, *more]}
          Copy: *base
    """).definitions.jobs
    job = jobs["Load"]
    assert (job.phases[0].tasks["main"].run, job.priority, job.max_run_time) == ("load", 1, timedelta(hours=1))
    assert jobs["Copy"].phases[0].tasks["main"].run == "base"


def test_json_with_escaped_surrogates_and_tabs():
    text = json.dumps({"properties": {"Face": "😀 /", "Null": "null", "Raw": r"\ud83d\ude00"}}, indent="\t")
    assert loaded(text).definitions.properties == {"Face": "😀 /", "Null": "null", "Raw": r"\ud83d\ude00"}


def test_every_problem_is_reported_with_its_line(tmp_path):
    (tmp_path / "latchlog.yaml").write_text("""\
        events: {Feed: {}}
        jobs:
          Load:
            run: load [[Secret]]
            priorty: 1
            max_run_time: 10
            wait:
              - Fede
            triggers:
              - {status: exceededMaxRuntime, command: "$JOB:KILL,,,Load,x"}
              - status: Faild
                command: $CONSOLE:DISPLAY,x
              - {status: Failed}
          Load: {}
    """)
    expected = {
        4: "job 'Load', run: the token",
        5: "did you mean 'priority'?",
        6: "max_run_time: '10' is ambiguous",
        8: "did you mean 'Feed'?",
        10: "job 'Load', trigger 1, command: remove the comma from the job field",
        11: "did you mean 'Failed'?",
        13: "job 'Load', trigger 3: has no command",
        14: "duplicate key 'Load', first written on line 3",
    }
    with pytest.raises(InvalidDefinitions) as refusal:
        load(tmp_path)
    assert [problem.line for problem in refusal.value.problems] == list(expected)
    for problem in refusal.value.problems:
        assert expected[problem.line] in problem.message


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("schedules:\n  S:\n    cron: */5 * * * *", 3, "needs quotes"),
        ("jobs:\n\tLoad: {}", 2, "not tabs"),
        ("jobs:\n  Load:\n    run: echo a: b", 3, "colon and a space"),
        ("jobs:\n  Load:\n    run: ! grep x y", 3, "starts with ! needs quotes"),
        ("jobs:\n  Load: !!python/object:os.system {}", 2, "not supported"),
        ("jobs:\n  Load:\n    run: [x, [[$DATE]]]", 3, "put quotes around"),
        ("jobs:\n  Load:\n    run:", 2, "run is empty"),
        ("events: {Feed:}", 1, "space after the colon"),
        ("jobs:\n  Load: {run: x, phases: []}", 2, "both run and phases"),
        ("jobs:\n  Load: {run: x, RUN: y}", 2, "duplicate key 'run'"),
        ("jobs:\n  Load: {run: echo a, b}", 2, "comma needs quotes"),
        ("jobs:\n  Load: load.sh", 2, "must be a mapping"),
        ("jobs: &all\n  Load: *all", 2, "no earlier anchor"),
        ("jobs:\n  Load: {<<: 3}", 2, "takes a mapping"),
        ("jobs:\n  Load: {frequencies: {name: F, dates: []}}", 2, "dates is empty"),
        ("jobs:\n  Load: {frequencies: {name: F, days: mom}}", 2, "did you mean 'mon'"),
        ("calendars:\n  Bank: {holidays: 01/02/2027}", 2, "day or the month first"),
        ("calendars:\n  Bank: {holidays: 2027-02-30}", 2, "not a date"),
        ("day_starts: 24:00", 1, "not a time of day"),
        ("timezone:\xa0UTC\njobs: {}", 2, "no-break space"),
        ("jobs: {}\n\xa0\xa0timezone: UTC", 2, "unknown key"),
        ('{\n// note\n"jobs": {}}', 3, "starts with #"),
        ('properties:\n  A: "\\ud800"', 2, "not valid YAML"),
        ("properties:\n  A: \0", 2, "UTF-8"),
        ("properties:\n  A:", 2, 'write ""'),
        ("queues:\n  Q: {limit: 1.5}", 2, "whole number"),
        ("- jobs", 1, "must be a mapping"),
    ],
)
def test_refusals_name_their_line_and_cause(text, line, cause):
    [problem] = problems_of(text)
    assert (problem.file, problem.line) == ("/project/latchlog.yaml", line)
    assert cause in problem.message


def test_limits_hold_before_anything_is_expanded():
    laughs = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
    chain = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100))
    for text, cause in (laughs, "aliases expand"), (chain, "nesting"), ("[" * 100_000, "nesting"):
        with pytest.raises(InvalidDefinitions, match=cause):
            parse_documents(text.encode())
    with pytest.raises(InvalidDefinitions, match="limit of 10 bytes"):
        parse_documents(b"jobs: {Load: {}}", limits=Limits(definitions_bytes=10))


class Sample(Struct):
    start: datetime
    commands: list[Command]
    takes: timedelta | None = None
    raw: Node | None = None


def test_any_struct_converts():
    [node] = parse_documents(b"""
        start: 2027-03-01T09:00:00Z
        takes: 1m
        raw: {a: b}
        commands:
          - $JOB:KILL,,,Load
          - {type: job.kill, job: 7}
          - {type: job.submit, job: 7, parameters: {N: 010}}
          - {type: event.raise, event: E, data: {n: 1, text: "1", zip: 010, list: [true, null, 1.5]}}
    """)
    data = {"n": 1, "text": "1", "zip": "010", "list": [True, None, 1.5]}
    assert convert(node, Sample) == Sample(
        datetime(2027, 3, 1, 9, tzinfo=UTC),
        [KillJob("Load"), KillJob(7), SubmitJob("7", {"N": "010"}), RaiseEvent("E", data=data)],
        timedelta(minutes=1),
        Node({"a": Node("b", 4)}, 4),
    )


def test_converting_collects_problems():
    [node] = parse_documents(b"start: 2027-03-01 09:00\ncommands: [{type: job.kil}]")
    with pytest.raises(InvalidDefinitions, match=r"(?s)s.yaml:1: start: .*without a zone.*s.yaml:2: .*'job.kill'"):
        convert(node, Sample, "s.yaml")


def test_a_no_break_space_pasted_into_a_shell_line_is_pointed_out():
    [warning] = loaded("jobs: {J: {run: python3\N{NO-BREAK SPACE}close.py}}").warnings
    assert "no-break space" in warning.message
