"""A token with a scope sees no name outside it, in any read of the table, the log, its stream or a refusal."""

import json
from inspect import Parameter
from itertools import product
from urllib.parse import quote

import pytest

from latchlog.adapters.protocol.reads import READS, SINGULAR
from latchlog.engine.log.redaction import Redactor
from latchlog.engine.model.commands import RestartJob
from latchlog.engine.model.commits import decode
from latchlog.engine.model.statuses import ACTIONS
from tests.http.helpers import do, logged, new_token
from tests.server import Server
from tests.waiting import eventually

# Every name with `Hr` in it is outside the scope, and is entangled with one inside it.
ENTANGLED = """
properties: {HrMode: live}
windows: {Hr.Never: {open: [{dates: [2020-01-01]}]}}
queues: {Hr.Queue: {limit: 1}, Bank.Queue: {window: Hr.Never}}
resources: {Hr.Db: {}, Bank.Db: {}}
calendars: {Hr.Days: {}, Bank.Days: {}}
profiles: {Hr.Profile: {}}
events:
  Bank.In: {}
  Bank.Out: {}
  Hr.In: {}
  Hr.Done: {on_clear: [{type: event.raise, event: Bank.Out}]}
jobs:
  Hr.Dismiss: {wait: [{event: Bank.In, auto_submit: always}], raise: [Bank.Out]}
  Hr.Payroll: {run: exit 1}
  Hr Gone: {wait: [{event: Bank.Out, auto_submit: always}]}
  Bank.Pay:
    queue: Hr.Queue
    raise: [Hr.Done]
    triggers: [{status: FinishedOk, command: {type: job.kill, job: Hr.Payroll}}]
  Bank.Wait: {wait: [{event: Hr.In, when: "properties.HrMode == 'live'"}], late_to_start_after: 1s}
  Bank.Closed: {queue: Bank.Queue, uses: {Hr.Db: 1, Bank.Db: 1}}
  Bank.Parent: {phases: [{name: one, before: [{run_job: Hr.Payroll, blocking: true}], tasks: {t: {run: "true"}}}]}
  Bank.Signed: {approval: {count: 1}, queue: Hr.Queue}
workflows:
  Bank.Flow: {jobs: {Hr.Payroll: {}, Bank.Pay: {after: [Hr.Payroll]}}}
  Bank.Gated: {jobs: {Bank.Pay: {}}, wait: [Hr.In]}
  Hr.Flow: {jobs: {Bank.Pay: {profile: Hr.Profile}}}
schedules:
  Hr.Nightly: {cron: "0 0 1 1 *", submit: Bank.Pay}
  Bank.Yearly: {cron: "0 0 1 1 *", submit: Hr.Payroll}
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("served") / "home", ENTANGLED) as started, started.http() as admin:
        commands = [
            ("event.raise", {"event": "Bank.In"}),
            ("schedule.trigger", {"schedule": "Hr.Nightly"}),
            ("event.clear", {"event": "Hr.Done"}),
            ("job.submit", {"job": "Bank.Wait", "at": "2020-01-01T00:00:00Z"}),
            *[("job.submit", {"job": f"Bank.{name}"}) for name in ("Closed", "Parent", "Signed")],
            *[("workflow.build", {"workflow": name}) for name in ("Bank.Flow", "Bank.Gated")],
            ("workflow.build", {"workflow": "Hr.Flow", "hold": True}),
        ]
        for type, fields in commands:
            assert (answer := do(admin, type, **fields)).is_success, answer.text
        eventually(lambda: len(admin.get("/v1/jobs?status=Failed").json()) == 3)
        definitions = admin.get("/v1/definitions").json()
        del definitions["jobs"]["Hr Gone"]
        admin.put("/v1/definitions", json=definitions).raise_for_status()
        yield started
    assert "Traceback" not in started.output


@pytest.fixture(scope="module")
def admin(server):
    with server.http() as http:
        yield http


@pytest.fixture(scope="module")
def scoped(server):
    with server.http(new_token(server, "operator", "Bank.*")) as http:
        yield http


def subjects(admin):
    """The id of everything that was made, and every name in scope."""
    made = logged(admin, type=["job.submitted", "run.built", "event.raised", "event.queued"])
    sections = [each for each in admin.get("/v1/definitions").json().values() if isinstance(each, dict)]
    return [each["position"] for each in made] + [name for each in sections for name in each if "Bank" in name]


def requests_for(read, values):
    """The read with each of the values for the first argument that it needs. Any other is taken to be a date."""
    needed = [each.name for each in read.parameters if each.default is Parameter.empty or each.name == "definitions"]
    for value in values if needed else [None]:
        arguments = dict.fromkeys(needed, "2020-01-01") | dict.fromkeys(needed[:1], value)
        path = read.path.format_map({name: quote(str(value)) for name, value in arguments.items()})
        yield (
            path,
            {SINGULAR.get(name, name): each for name, each in arguments.items() if f"{{{name}}}" not in read.path},
        )


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_no_read_shows_a_name_outside_the_scope(admin, scoped, read):
    before_the_removal = logged(admin, type="definitions.applied")[-1]["position"] - 1
    statuses = set()
    for (path, params), at in product(requests_for(read, subjects(admin)), [{}, {"at": before_the_removal}]):
        answer = scoped.get(path, params=params | at)
        assert "Hr" not in answer.text, (path, params)
        statuses.add(answer.status_code)
    assert max(statuses) < 500
    assert 200 in statuses if read.narrows else statuses == {403}


@pytest.mark.parametrize("path", ["/v1/log", "/v1/log/stream?follow=false", "/v1/log/recent?limit=1000"])
def test_the_log_shows_no_name_outside_the_scope(admin, scoped, path):
    assert "Hr Gone" in admin.get(path).text
    seen = scoped.get(path).raise_for_status().text
    assert "Hr" not in seen and "job:(hidden)" in seen


def test_a_report_as_csv_shows_no_name_outside_the_scope(admin, scoped):
    for report in ("interventions", "jobs"):
        assert "Hr" in admin.get(f"/v1/reports/{report}.csv").text
        seen = scoped.get(f"/v1/reports/{report}.csv").raise_for_status().text
        assert "Hr" not in seen and "Bank" in seen


def test_entries_stay_readable_and_the_others_keep_their_bytes(admin, scoped):
    stored = admin.get("/v1/log").content.splitlines()
    shown = scoped.get("/v1/log").content
    assert 0 < len(set(shown.splitlines()) & set(stored)) < len(shown.splitlines()), "some, but not all, are cut"
    for entry, line in zip(decode(shown), shown.splitlines(), strict=True):
        assert b"Hr" in stored[entry.position - 1] or line == stored[entry.position - 1]


def test_a_refusal_shows_no_name_outside_the_scope(admin, scoped):
    jobs = [job["id"] for job in scoped.get("/v1/jobs").json()]
    held = scoped.get("/v1/jobs?status=Held").json()[0]["id"]
    assert "Hr.Flow" in do(admin, "job.release", job=held).text
    assert "Hr" not in do(scoped, "job.release", job=held).text
    commands = [{"type": "job.waive", "job": id, "event": "Bank.In"} for id in jobs]
    commands += [{"type": f"job.{action}", "job": id} for action in ACTIONS for id in jobs]
    commands += [{"type": "job.submit", "job": "Bank.Payroll"}]
    answers = scoped.post("/v1/commands", json=commands).json()
    assert "Hr" not in json.dumps(answers) and "lacks (hidden)" in json.dumps(answers)


def test_a_denial_does_not_tell_whether_a_name_exists(scoped):
    real, made_up = (do(scoped, "event.raise", event=name).text for name in ("Hr.In", "Hr.Xy"))
    assert real.replace("Hr.In", "Hr.Xy") == made_up


def test_only_the_alerts_that_are_shown_can_be_acknowledged(admin, scoped):
    every, shown = ({alert["id"] for alert in http.get("/v1/status").json()["alerts"]} for http in (admin, scoped))
    assert shown and every - shown
    a_job = scoped.get("/v1/jobs").json()[0]["id"]
    denials = {id: do(scoped, "alert.acknowledge", id=id) for id in {*(every - shown), a_job, 10**9}}
    assert {answer.status_code for answer in denials.values()} == {403}
    assert len({answer.text.replace(f" {id} ", " ID ") for id, answer in denials.items()}) == 1

    for id in shown:
        first, retry = (do(scoped, "alert.acknowledge", id=id, request_id=f"seen-{id}") for _ in range(2))
        assert first.is_success and retry.json() == first.json()
    still_open = {alert["id"] for alert in admin.get("/v1/status").json()["alerts"]}
    assert still_open & every == every - shown


def test_a_profile_outside_the_scope_cannot_lend_its_parameters(scoped):
    real, made_up = (do(scoped, "job.submit", job="Bank.Pay", profile=name) for name in ("Hr.Profile", "Hr.Xy"))
    assert real.status_code == 403
    assert real.text.replace("Hr.Profile", "Hr.Xy") == made_up.text


def test_only_whole_names_are_hidden():
    redactor = Redactor(frozenset({"Pay", "Pay.Run", "Pay.Run all", "/x y"}), ("Pay.Run",))
    text = "Payday: Pay.Run all, Pay.Run (3), job:Pay. Repay /x y"
    assert redactor.text(text) == "Payday: (hidden), Pay.Run (3), job:(hidden). Repay (hidden)"


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("Bank.Pay (3) failed: main/t: Failed, exit code 1, no Hr.In", "exit code 1, no (hidden)"),
        ("job.kill was refused: there is no job named 'Hr.In'; did you mean 'Bank.Pay'?", "named '(hidden)'"),
        ('the window "Hr\'s" is no longer defined', 'the window "(hidden)" is no longer defined'),
        ("Hr.In/eu (4) was taken by Bank.Pay's run", "(hidden) (4) was taken by Bank.Pay's run"),
        ("could not resolve [[Hr.In]], “ and Hr.In", "[[(hidden)]], “ and (hidden)"),
    ],
)
def test_a_sentence_that_quotes_nobody_loses_its_names(stored, shown):
    """As those of the first release."""
    redactor = Redactor(frozenset({"Bank.Pay", "Hr.In", "Hr's"}), ("Bank.*",))
    assert redactor.relayed(stored).endswith(shown)


def test_an_accepted_command_does_not_show_the_scope_of_its_sender():
    command = RestartJob(3, token_scope=("Bank.*", "Hr.*"))
    assert Redactor(frozenset(), ("Bank.*",)).value(command).token_scope == ("Bank.*", "(hidden)")
