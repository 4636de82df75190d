from datetime import time, timedelta

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latchlog.adapters.definitions import load
from latchlog.engine.model.definitions import (
    After,
    Definitions,
    EventDefinition,
    JobDefinition,
    Raise,
    Wait,
    WorkflowDefinition,
    WorkflowJob,
)
from latchlog.engine.model.errors import InvalidDefinitions
from latchlog.engine.rules.checks import check
from tests.definitions.loaded import EVERYTHING, loaded, problems_of

STORED = msgspec.json.encode(load(EVERYTHING).definitions)
AROUND = """
targets: {ops: "json://localhost"}
events: {Feed: , Paid: {keyed: true}}
jobs: {Other: , Needy: {parameters: {REGION: }}}
"""


def section(key, body):
    """Puts a definition named X beside those that the cases refer to."""
    opening = f"{key}: {{"
    return AROUND.replace(opening, f"{opening}X: {body}, ") if opening in AROUND else f"{AROUND}{opening}X: {body}}}"


def job(fields):
    return section("jobs", f"{{{fields}}}")


def tasks(body, more=""):
    return job(f"phases: [{{name: p, tasks: {{{body}}}, {more}}}]")


def fires(command):
    return job(f"triggers: [{{status: Failed, command: {command}}}]")


def trigger(condition):
    return job(f"triggers: [{{command: '$CONSOLE:DISPLAY,x', {condition}}}]")


def scheduled(cron, frequency):
    return job(f"frequencies: {{name: F, {frequency}}}") + f"schedules: {{S: {{cron: '{cron}', submit: X}}}}\n"


ERRORS = [
    ("timezone: Europe/Londn", "Europe/London"),
    ("jobs: {'A,B': }", "comma"),
    (f"jobs: {{{'A' * 257}: }}", "256 characters"),
    ("properties: {$DATE: x}", "built-in"),
    ("alerts: ops", "no target named 'ops'"),
    (section("targets", "example.com"), "must be a URL"),
    (section("queues", "{limit: 0}"), "at least 1"),
    (section("queues", "{window: Night}"), "no window named"),
    (section("calendars", "{market: NOPE}"), "NOPE"),
    (section("windows", "{open: {calendar: Bank}}"), "opening 1, calendar: there is no calendar"),
    (section("windows", "{open: {days: mon}, except: X}"), "circle"),
    (section("schedules", "{cron: '0 25 * * *', submit: Other}"), "hour"),
    (section("schedules", "{cron: '@daily'}"), "exactly one of submit and build"),
    (section("schedules", "{cron: '@daily', submit: Needy}"), "no value for 'REGION'"),
    (section("schedules", "{cron: '@daily', submit: Other, parameters: {A: 1}}"), "no parameter of job 'Other'"),
    (section("schedules", "{cron: '@daily', submit: Other, profile: P}"), "no profile"),
    (section("schedules", "{cron: '@daily', build: Close}"), "no workflow"),
    (section("streams", "{webhook: 'https://h/', secret: abc}"), "literal key"),
    (section("streams", "{nats: 'nats://abc@h', subject: a}"), "literal access token"),
    (section("streams", "{nats: 'nats://h', subject: 'a.*'}"), "wildcard"),
    (section("streams", "{webhook: 'https://h/', types: event.rasied}"), "did you mean 'event.raised'"),
    (section("profiles", "{phases: {fetch: false}}"), "no phase named"),
    (section("events", "{expire_after: 0s}"), "longer than zero"),
    (section("events", f"{{raise_comment: {'x' * 4097}}}"), "4,096 bytes"),
    (section("events", "{files: {directory: in, move_to: ./in/}}"), "watched directory"),
    (section("events", "{files: {directory: in, marker: done/ok}}"), "without folders"),
    (section("events", "{files: {directory: in, pattern: 'a/*'}}"), "put folders in directory"),
    (section("events", "{files: {directory: in, pattern: '*.{csv,txt}'}}"), "a file rule for each"),
    (section("events", "{files: {directory: in, pattern: 'f_[[$DATE]].csv'}}"), "not resolved in a pattern"),
    (section("events", r"{files: {directory: in, pattern: '.*\.csv'}}"), "is a glob like"),
    (section("events", "{files: {directory: 'in/*.csv'}}"), "names one folder"),
    (section("events", "{files: {directory: in, marker: '*.done'}}"), "one file's name"),
    (section("events", "{files: {directory: in, key: x}}"), "not keyed"),
    (section("events", "{keyed: true, files: {directory: in}}"), "needs key"),
    (section("events", "{keyed: true, files: {directory: in, key: (}}"), "not a regular expression"),
    (section("events", "{on_clear: '$JOB:KILL'}"), "no job fires"),
    (section("events", "{on_clear: '$SCHEDULE:BUILD'}"), "no workflow fires"),
    (section("events", "{on_clear: '$EVENT:RAISE,Paid'}"), "is keyed"),
    (section("workflows", "{jobs: {}}"), "could never run"),
    (section("workflows", "{jobs: [Needy]}"), "no value for 'REGION'"),
    (section("workflows", "{jobs: {Other: {after: Needy}}}"), "not in this workflow"),
    (section("workflows", "{jobs: {Other: {after: Other}}}"), "cycle"),
    (section("workflows", "{jobs: [Other], raise: {event: Feed, status: Running}}"), "Completed or Failed"),
    (section("workflows", "{jobs: {Other: {profile: ''}}}"), "no profile named ''"),
    (section("workflows", "{jobs: {Other: {profile: '[[P]]'}}}"), "no profile named '[[P]]'"),
    (job("command: x"), "unknown key 'command'; write run"),
    (job("dependsOn: Other"), "after in a workflow"),
    (job("timeout: 0s"), "longer than zero"),
    (job("shell: sh -c"), "as in [sh, -ec]"),
    (job("env: {A: '${B:-c}'}"), "not ${NAME}"),
    (job("retries: {count: 1, delay: 1s, backoff: 0.5}"), "from 1 to"),
    (job("retries: {count: 1, backoff: 2}"), "set delay"),
    (job("retries: {count: 1, delay: 2m, max_delay: 1m}"), "shorter than delay"),
    (job("retries: {count: 1, on: [256]}"), "from 0 to 255"),
    (job("retries: {count: 1, on: [timeout]}"), "has no timeout"),
    (job("phases: {name: p, run: x}"), "goes in a task"),
    (job("queue: nope"), "no queue named"),
    (job("notify: opps"), "did you mean 'ops'"),
    (job("parameters: {a-b: 1}"), "environment variable"),
    (job("env: {LATCHLOG_DATE: 1}"), "set by the engine"),
    (job("env: {A: '[[$JOB NAM]]'}"), "did you mean '$JOB NAME'"),
    (job('run: "a\\0b"'), "NUL"),
    (job("run: []"), "blank"),
    (job("directory: '[[Root]]/x'"), "not resolved"),
    (job("python: main.py"), "module:function"),
    (job("python: 'a:b', inline: true, run_as: nobody"), "run_as can't apply"),
    (job("run: x, inline: true"), "only a python task"),
    (job("ok_exit_codes: [256]"), "0 to 255"),
    (job("priority: 99999999999999999999"), "too large"),
    (job("retries: -1"), "at least 0"),
    (job("planned_end: 1h"), "without late_to_finish_after"),
    (job("late_to_finish_after: 1h"), "counts from planned_end"),
    (job("late_to_start_after: 2h, latest_start_after: 1h"), "could never fire"),
    (job("wait: [Feed, Feed]"), "already a wait"),
    (job("wait: {event: Feed, auto_submit: always}, parameters: {A: }"), "no value for 'A'"),
    (job("wait: {event: Feed, when: '1 +'}"), "expression"),
    (job("wait: {event: Feed, window: Night}"), "no window"),
    (job("raise: {event: Feed, status: Completed}"), "not a job's status"),
    (job("frequencies: [{name: F}, {name: F}]"), "already a frequency"),
    (job("frequencies: {name: F, months: feb, month_days: 30}"), "no day can ever match"),
    (job("phases: [{name: p}, {name: p}]"), "already a phase"),
    (tasks("a/b: {run: x}"), "slash"),
    (tasks("a: {run: x, python: 'a:b'}"), "has run and python"),
    (tasks("a: {download: 'https://h/x'}"), "needs to"),
    (tasks("a: {download: 'file:///x', to: x}"), "http://"),
    (tasks("a: {run: x, timeout: 1s}"), "the job's timeout"),
    (tasks("a: {run: x, input_from: b}"), "no task in this phase"),
    (tasks("a: {run: x, input_from: b}, b: {run: x, input_from: a}"), "circle"),
    (tasks("a: {run: x}, b: {run: x, input_from: a}, c: {run: x, input_from: a}"), "one reader"),
    (tasks("a: {run: x, service: true}, b: {run: x, input_from: a}"), "a service can't"),
    (tasks("a: {run: x}", "after: {stop: a}"), "no service of job 'X'"),
    (tasks("", "after: {run_job: Needy}"), "no value for 'REGION'"),
    (tasks("", "before: {run_job: X, blocking: true}"), "cycle"),
    (trigger(""), "job 'X', trigger 1: needs exactly one of"),
    (trigger("status: exceededMaxRuntime"), "has no max_run_time"),
    (trigger("status: LateToStart"), "has no late_to_start_after"),
    (trigger("status: Failed, frequency: Weekly"), "no frequency named 'Weekly'"),
    (trigger("exit_description: {operator: Range, value: 1}"), "needs an end"),
    (trigger("exit_description: {operator: Range, value: 10, end: 9}"), "ends before it starts"),
    (trigger("exit_description: {operator: EqualTo, value: 1, end: 2}"), "only Range"),
    (fires("'$CONSOLE:DISPLAY,${input}'"), "job 'X', trigger 1, command, text: nothing fills in"),
    (fires("'$EVENT:RAISE,Feed,a comment'"), "not keyed"),
    (fires("'$JOB:HOLD,,,Othr'"), "did you mean 'Other'"),
    (fires("{type: job.restart, token_scope: ['*']}"), "token_scope: is set only by the engine"),
    (fires("'$JOB:ADD,,,Needy'"), "no value for 'REGION'"),
    (fires("'$JOB:ADD,,,Other,Daily'"), "no frequency"),
    (fires("'$NOTIFY:EMAIL,a@b.c,,,s,t'"), "target named 'email'"),
    (fires("{type: notify, to: 'json://elsewhere'}"), "can't hold a URL"),
    (fires("{type: job.submit, job: Other, date: soon}"), "not a date"),
    (fires("{type: job.submit, job: Other, enable: p}"), "no phase"),
    (fires("{type: queue.hold, queue: Q}"), "no queue"),
    (fires("{type: schedule.hold, schedule: S}"), "no schedule"),
    (fires("{type: property.set, name: P, value: v, secret: true}"), "only an admin"),
    (fires(f"{{type: event.raise, event: Feed, data: {'x' * 70_000}}}"), "65,536 bytes"),
]
WARNINGS = [
    (job("directory: $HOME/x"), "$HOME is taken as written"),
    (section("events", "{files: {directory: '/data/${SITE}'}}"), "${SITE} is taken as written"),
    (job("run: [echo hi]"), "one program's name"),
    (scheduled("* * * * mon", "days: sat"), "submits nothing"),
    (scheduled("0 2 * * mon", "days: mon") + "day_starts: '06:00'", "matches a business date"),
    (job("wait: {event: Feed, auto_submit: always}, raise: Feed"), "event 'Feed' is raised"),
    (job("wait: {event: Feed, clear_comment: x}"), "never used"),
    (job("phases: {name: p, execute: on_failure}"), "never runs"),
    (tasks("a: {run: x, service: true}"), "no step stops"),
    ("properties: {Day: '[[$DATE]]'}", "passed on as written"),
    (fires("'$JOB:KILL'"), "will be refused"),
    (fires("'$JOB:RESTART'"), "loop"),
    (section("events", "{on_clear: '$EVENT:CLEAR,X'}"), "loop"),
]
SOUND = [
    section("events", "{files: {directory: in, pattern: '[{]a,b}_[0-9]?.csv', marker: '{stem}.ok'}}"),
    job("run: ['./my scripts/load']"),
    scheduled("0 0 * * mon", "months: feb, month_days: 29"),
    scheduled("0 2 * * tue", "days: mon") + "day_starts: '06:00'",
    job("run: '[[ -f x ]] && grep \"[[:alpha:]]\" ${HOME}/x'"),
    job("queue: default, raise: Paid"),
    tasks("a: {run: x, service: true}", "after: {stop: X/a}"),
    trigger("exit_description: {operator: Range, value: 9, end: 10}"),
    fires("'$EVENT:RAISE,Paid'"),
    fires("'$JOB:ADD,NEXT,,X'"),
    fires("'$JOB:ADD,,,Needy,,REGION=EU'"),
    fires("'$JOB:HOLD,,,[[Next]]'"),
    fires("{type: notify, to: ops}"),
    fires("{type: job.submit, job: Needy, profile: '[[P]]'}"),
    section("targets", "'mailto://me:[[Password]]@host:25?from=a@b.c'"),
    section("targets", "'json://host:8080/to/a@b.c'"),
    section("targets", "'[[WholeUrl]]'"),
]


@pytest.mark.parametrize(("text", "cause"), ERRORS, ids=[cause for _, cause in ERRORS])
def test_errors(text, cause):
    [problem] = problems_of(text)
    assert cause in problem.message
    assert problem.line is not None


@pytest.mark.parametrize(("text", "cause"), WARNINGS, ids=[cause for _, cause in WARNINGS])
def test_warnings(text, cause):
    [warning] = loaded(text).warnings
    assert cause in warning.message


@pytest.mark.parametrize("text", SOUND, ids=range(len(SOUND)))
def test_what_is_sound_passes_in_silence(text):
    assert loaded(text).warnings == []


@pytest.mark.parametrize(
    "url", ["http://u:hunter2@h", "http://u:hunter2/x@h", "http://:hunter2[[P]]@h", "http://h?pass=hunter2"]
)
def test_a_literal_password_is_refused_and_not_repeated(url):
    for text in (
        section("targets", f"'{url}'"),
        section("streams", f"{{webhook: '{url}'}}"),
        tasks(f"a: {{download: '{url}', to: x}}"),
    ):
        [problem] = problems_of(text)
        assert "literal password" in problem.message
        assert "hunter2" not in str(problem)


def test_the_stored_form_is_checked_too():
    stored = JobDefinition(max_run_time=timedelta(seconds=-1), raises=(Raise("Feed", "failed"),))
    day_starts = time.fromisoformat("06:00+01:00")
    problems = check(Definitions(day_starts=day_starts, events={"Feed": EventDefinition()}, jobs={"X": stored}))
    paths = [("day_starts",), ("jobs", "X", "max_run_time"), ("jobs", "X", "raise", 0, "status")]
    assert [problem.path for problem in problems] == paths


def test_a_long_chain_needs_no_recursion_and_its_cycle_is_told_briefly():
    names = [f"J{number}" for number in range(10_000)]
    members = {name: WorkflowJob(after=(After(names[index - 1]),)) for index, name in enumerate(names)}
    jobs = dict.fromkeys(names, JobDefinition())
    [problem] = check(Definitions(jobs=jobs, workflows={"W": WorkflowDefinition(members)}))
    assert "9,992 more" in problem.message
    assert check(Definitions(jobs=jobs, workflows={"W": WorkflowDefinition(members | {"J0": WorkflowJob()})})) == []


def test_suggestions_stop_when_thousands_of_names_are_wrong():
    events = {f"Event{number}": EventDefinition() for number in range(2000)}
    problems = check(Definitions(events=events, jobs={n: JobDefinition(wait=(Wait(n + "x"),)) for n in events}))
    assert len(problems) == 2000
    assert 0 < sum("did you mean" in problem.message for problem in problems) < 100


def slots(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from slots(item)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.integers(0, 10**6), st.sampled_from([None, "", "x", "\0", "[[$X(", -1, 0, 10**30, [], {}, [[]], {"x": 1}]))
def test_no_slip_in_a_file_escapes_as_another_error(place, value):
    document = msgspec.json.decode(STORED)
    every = list(slots(document))
    parent, key = every[place % len(every)]
    parent[key] = value
    try:
        definitions = loaded(msgspec.json.encode(document).decode()).definitions
    except InvalidDefinitions as refusal:
        assert all(problem.line == 1 for problem in refusal.problems)
    else:
        assert msgspec.json.decode(msgspec.json.encode(definitions), type=Definitions) == definitions


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ("schedules:\n  S:\n    submit: J\n    cron: 0 25 * * *", "hour"),
        ("schedules:\n  S:\n    submit: J\n    cron: '@daily'\n    timezone: Europe/Londn", "Europe/London"),
        ("workflows:\n  W:\n    jobs: [J]\n    wait:\n      - event: A\n        when: 1 +", "when"),
        ("windows:\n  Always: {open: [{}]}\n  Never: {open: [{days: mon}], except: Always}", "never"),
    ],
    ids=["cron", "zone", "expression", "window"],
)
def test_a_fault_about_time_or_a_condition_is_refused_with_its_line(tmp_path, fault, named):
    text = f"events: {{A: {{}}}}\njobs: {{J: {{}}}}\n{fault}"
    (tmp_path / "latchlog.yaml").write_text(text)
    with pytest.raises(InvalidDefinitions, match=named) as caught:
        load(tmp_path / "latchlog.yaml")
    assert [problem.line for problem in caught.value.problems] == [len(text.splitlines())]
