"""What a token with a scope sees never depends on whether a name that it guessed exists.

Two engines differ only in what the things outside the scope are called. Each gets the same requests, which guess the
names of the first in every field that takes text. All that they answer must be alike.
"""

import re
from datetime import UTC, datetime
from urllib.parse import quote

import msgspec
import pytest

from latchlog.adapters.http.parameters import ParamsReader
from latchlog.adapters.http.routes import ROUTES
from latchlog.adapters.protocol.reads import READS
from latchlog.engine.model.commands import COMMAND_TYPES
from tests.http.helpers import do, logged, new_token
from tests.http.test_scopes import requests_for
from tests.server import Server
from tests.waiting import eventually

DEFINITIONS = r"""
properties: {Hr.Mode: live, Bank.Count: "1"}
queues: {Hr.Queue: {}, Bank.Queue: {}}
resources: {Bank.Db: {}}
calendars: {Bank.Days: {}}
events:
  Hr.In: {}
  Hr.Keyed: {keyed: true}
  Bank.In: {keyed: true}
  Bank.Note: {}
  Bank.Never: {keyed: true}
  Bank.Daily: {keyed: date}
  Bank.Brief: {keyed: true, expire_after: 1ms}
jobs:
  Hr.Pay: {run: exit 1}
  Bank.Lacks: {wait: [Hr.In, Bank.Never, Hr.Keyed], queue: Hr.Queue, parameters: {TEXT: ""}}
  Bank.Signed: {approval: {count: 1}}
  Bank.Typed: {parameters: {TEXT: "{}"}, parameter_types: {TEXT: {type: object, properties: {a: {type: integer}}, additionalProperties: false}}}
  Bank.Carries:
    wait: [{event: Bank.In, auto_submit: always, clears: true}]
    queue: Hr.Queue
    triggers:
      - {status: FinishedOk, command: {type: event.raise, event: Bank.Note, comment: "[[$EVENT COMMENT]]", data: "[[$EVENT KEY]]"}}
      - {status: FinishedOk, command: {type: property.set, name: Bank.Last, value: "[[$EVENT COMMENT]]"}}
      - {status: FinishedOk, command: {type: message, text: "[[$EVENT COMMENT]]"}}
      - {status: FinishedOk, command: {type: job.submit, job: Bank.Lacks, date: "[[$EVENT COMMENT]]"}}
  Bank.Asks:
    parameters: {TEXT: ""}
    wait:
      - {event: Bank.Note, when: "Event.pendingCount('Bank.In', parameters.TEXT) == 0 && job.queue != job.key"}
      - {event: Bank.In, when: "properties['Hr.Mode'] == 'live' && {'a': true}[parameters.TEXT]"}
  Bank.Matches: {parameters: {TEXT: ""}, wait: [{event: Bank.Note, when: "'a'.matches('(' + parameters.TEXT)"}]}
  Bank.Dated: {parameters: {TEXT: ""}, wait: [{event: Bank.Daily, key: "[[TEXT]]"}]}
  Bank.Lost: {parameters: {TEXT: ""}, run: ["/nowhere/[[TEXT]]"]}
  Bank.Fails:
    parameters: {TEXT: ""}
    env: {TEXT: "[[TEXT]]", SECRET: "[[Hr.Secret]]"}
    run: [sh, -c, 'printf %s "$TEXT" | tee "$LATCHLOG_DESCRIPTION_FILE"; exit 1', "[[TEXT]]"]
    triggers: [{exit_description: {operator: EqualTo, value: x}, command: {type: message, text: x}}]
  Bank.Parent:
    parameters: {TEXT: ""}
    phases: [{name: one, before: [{run_job: Hr.Pay, blocking: true}], tasks: {t: {run: "true"}}}]
    triggers: [{exit_description: {operator: EqualTo, value: x}, command: {type: message, text: x}}]
  Bank.Lists:
    env: {TEXT: "[[TEXT]]"}
    run: [sh, -c, 'printf "[\"%s\"]" "$TEXT" > "$LATCHLOG_RESULT_FILE"']
  Bank.Each: {approval: {count: 1}, parameters: {TEXT: ""}}
  Bank.Nothing: {}
workflows:
  Bank.Flow: {jobs: [Bank.Lacks]}
  Bank.Fans: {jobs: {Bank.Lists: {}, Bank.Each: {after: [Bank.Lists], for_each: {job: Bank.Lists, as: TEXT}}}}
schedules:
  Bank.Yearly: {cron: "0 0 1 1 *", submit: Bank.Nothing}
  Hr.Yearly: {cron: "0 0 1 1 *", submit: Bank.Nothing}
"""  # noqa: E501
# The second is in the scope, and tries to end any quotation that it is put in.
GUESSES = ["Hr.Queue", "Bank.Hr.In” Hr.In “ Hr.In' Hr.In` Hr.In) --key Hr.In"]
IN_SCOPE = {
    "event": "Bank.In",
    "job": "Bank.Lacks",
    "workflow": "Bank.Flow",
    "queue": "Bank.Queue",
    "resource": "Bank.Db",
    "calendar": "Bank.Days",
    "schedule": "Bank.Yearly",
    "agent": "Bank.Box",
    "name": "Bank.Count",
}
OTHER_VALUES = {"first": "2020-01-01", "last": "2020-01-01", "dates": ["2020-01-01"], "text": "x", "to": "x"}
# A task's id comes first, since one like 1234567e-94-1-0-0 would pass for a number.
_TIMES_AND_HASHES = re.compile(
    r"[0-9a-f]{8,}(?=-)|\d{4}-\d\d-\d\d([T ][\d:.]+)?|\bid: \S+|-?\d+(\.\d+|e-\d+)+|[0-9a-f]{8,}"
)


class Witness:
    """Makes a token's requests, and keeps each with its answer."""

    def __init__(self, http):
        self.http = http
        self.seen = []

    def ask(self, method, path, **options):
        answer = self.http.request(method, path, **options)
        assert answer.status_code < 500, answer.text
        text = _TIMES_AND_HASHES.sub("…", answer.text)
        self.seen.append((path, answer.status_code, re.split(r"(?<=[}\]]),", text)))
        return answer

    def send(self, *commands):
        return self.ask("POST", "/v1/commands", json=commands).json()

    def submit(self, job, **fields):
        return self.send({"type": "job.submit", "job": job, **fields})[0].get("id")


def forms_of(guess, field):
    """The guess in each shape that the field takes, or as text if it takes none."""

    def fits(form):
        try:
            return msgspec.convert(form, field.type) is not None
        except msgspec.ValidationError:
            return False

    return list(filter(fits, [guess, [guess], {guess: guess}, {"TEXT": guess}])) or [guess]


def guess_in_every_command(witness, guess):
    for name, kind in COMMAND_TYPES.items():
        fields = msgspec.structs.fields(kind)
        valid = {"type": name}
        valid |= {each.name: (IN_SCOPE | OTHER_VALUES).get(each.name, 1) for each in fields if each.required}
        if name in ("event.raise", "event.clear", "event.withdraw"):
            valid |= {"event": "Bank.In", "key": guess}
        elif name.startswith("workflow."):
            valid["workflow"] = "Bank.Flow"
        elif name.startswith("job.") and name != "job.submit":
            valid["job"] = witness.submit("Bank.Lacks", key=guess)
        guesses = [{each.name: form} for each in fields for form in forms_of(guess, each)]
        guesses.sort(key=lambda each: "comment" not in each)  # Many a command is accepted only once.
        witness.send(*[valid | each for each in [*guesses, {guess: 1}, {"type": guess}]])


def have_text_carried_onward(witness, admin, guess):
    def settle():
        busy = {"status": ["StartAttempted", "Running"]}
        eventually(lambda: not admin.get("/v1/jobs", params=busy).json())

    witness.send({"type": "event.raise", "event": "Bank.In", "key": guess, "comment": guess})
    witness.submit("Bank.Typed", parameters={"TEXT": msgspec.json.encode({guess: 1}).decode()})
    for job in "Bank.Asks", "Bank.Matches", "Bank.Dated", "Bank.Lost", "Bank.Fails", "Bank.Parent":
        witness.submit(job, key=guess, parameters={"TEXT": guess})
        settle()
    witness.send({"type": "workflow.build", "workflow": "Bank.Fans", "force": True, "properties": {"TEXT": guess}})
    settle()
    do(admin, "job.reject", job="Bank.Each", comment="no").raise_for_status()
    witness.ask("GET", "/v1/status")
    do(admin, "workflow.cancel", workflow="Bank.Fans").raise_for_status()
    for action in "job.approve", "job.reject":
        job = do(admin, "job.submit", job="Bank.Signed").json()["id"]
        assert "position" in witness.send({"type": action, "job": job, "comment": guess})[0]


def guess_in_every_route(witness, guess):
    """Each parameter of each route that a scope allows, and an unknown field in each body."""
    (job,) = witness.ask("GET", "/v1/latest-jobs", params={"definition": "Bank.Fails"}).json()
    values = IN_SCOPE | OTHER_VALUES | {"id": job["id"]}
    for route in (each for each in ROUTES if each.narrows):
        fields = ParamsReader(route).fields
        valid = {each.encode_name: values.get(each.name, 1) for each in fields if each.required}
        valid |= {"follow": False} if route.path.endswith("stream") else {}
        for name in [*(each.encode_name for each in fields), guess]:
            given = valid | {name: guess}
            path = route.path.format_map({key: quote(str(value), safe="") for key, value in given.items()})
            params = {key: value for key, value in given.items() if f"{{{key}}}" not in route.path}
            witness.ask(route.method, path, params=params, json={guess: guess} if route.body else None)


def read_everything(witness, admin):
    made = logged(admin, type=["job.submitted", "run.built", "event.raised", "event.queued"])
    # A list holds all that is said of each of its items. Only `why` is worded anew for each.
    one_of_each = list({(each["type"], each.get("definition")): each for each in made}.values())
    names = sorted(set(re.findall(r"Bank\.\w+", DEFINITIONS)))
    for read in (each for each in READS.values() if each.narrows):
        ids = [each["position"] for each in (made if read.name == "why" else one_of_each)]
        for path, params in requests_for(read, ids if re.search("{(id|job|subject)}", read.path) else names):
            witness.ask("GET", path, params=params)
    for path in "/v1/log", "/v1/log/stream?follow=false", "/v1/log/recent?limit=1000", "/v1/reports/interventions.csv":
        witness.ask("GET", path)


def guess_as_an_agent(witness, guess):
    hello = {"process": "a", "earlier": [], "machine": guess}
    session = witness.ask("POST", "/v1/agents/Bank.Box/session", json=hello).json()["session"]
    now = datetime.now(UTC).isoformat()
    report = {"position": 0, "time": now, "actor": guess, "cause": None, "event": guess}
    arrived = report | {"type": "file.arrived", "source": guess, "signature": guess, "data": {"path": guess}}
    for each in arrived, report | {"type": guess}:
        body = {"sent_at": now, "reports": [each]}
        witness.ask("POST", "/v1/agents/Bank.Box/reports", params={"session": session}, json=body)


def all_that_is_seen(folder, prefix):
    """What the tokens see if the names outside their scope begin with `prefix`."""
    with Server(folder / prefix, DEFINITIONS.replace("Hr.", f"{prefix}.")) as server, server.http() as admin:
        do(admin, "property.set", name=f"{prefix}.Secret", value="hunter2", secret=True).raise_for_status()
        do(admin, "schedule.trigger", schedule=f"{prefix}.Yearly").raise_for_status()
        with server.http(new_token(server, "operator", name=f"{prefix}.Pay")) as named_like_a_job:
            do(named_like_a_job, "event.raise", event="Bank.Note").raise_for_status()
        with (
            server.http(new_token(server, "operator", "Bank.*", name="operator")) as as_operator,
            server.http(new_token(server, "agent", "Bank.*", name="agent")) as as_agent,
        ):
            operator, agent = Witness(as_operator), Witness(as_agent)
            for guess in GUESSES:
                have_text_carried_onward(operator, admin, guess)
                guess_in_every_command(operator, guess)
            guess_in_every_route(operator, GUESSES[-1])
            guess_past_the_usual_fields(operator, admin)
            read_everything(operator, admin)
            for guess in GUESSES:
                guess_as_an_agent(agent, guess)
    assert "Traceback" not in server.output
    return operator.seen + agent.seen


def guess_past_the_usual_fields(witness, admin):
    # Only one expires, since a second would share its alert or not, as the minute turns.
    witness.send({"type": "event.raise", "event": "Bank.Brief", "key": GUESSES[0]})
    eventually(lambda: admin.get("/v1/events/Bank.Brief").json()[-1]["status"] == "Expired")
    witness.send({"type": "property.delete", "name": "Hr.Secret"})
    for actor in "schedule:Hr.Yearly", "Hr.Pay":
        for path in "/v1/log", "/v1/counts/entries", "/v1/reports/interventions", "/v1/counts/interventions":
            witness.ask("GET", path, params={"actor": actor})
    event = {"specversion": "1.0", "id": "1", "source": "s", "type": "Bank.In"}
    unreadable = {"datacontenttype": "Hr.In a/json", "data_base64": "AA=="}
    witness.ask("POST", "/v1/cloudevents", json=[event | unreadable, event | {"type": "Hr.Keyed", "subject": "a,b"}])
    # A name of its own making, which spells the sentence that it expects.
    job = witness.submit("Bank.Lacks")
    shield = f"Bank.Lacks ({job}) lacks Hr.In"
    witness.send({"type": "property.set", "name": shield, "value": "x"})
    witness.send({"type": "job.waive", "job": job}, {"type": "property.increment", "name": shield})


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guessed")
    return all_that_is_seen(folder, "Hr"), all_that_is_seen(folder, "Xy")


def test_a_right_guess_is_answered_as_a_wrong_one_is(seen):
    for right, wrong in zip(*seen, strict=True):
        assert right == wrong


@pytest.mark.parametrize(
    "words",
    [
        "Bank.In/Hr.Queue (",
        '"comment":"Hr.Queue"',
        "exit code 1, “Hr.Queue”",
        "item “Hr.Queue”",
        "rejected by operator: “Hr.Queue”",
        "latchlog raise Bank.Never --key Hr.Queue",
        "cannot run /nowhere/Hr.Queue",
        "Bank.Lacks has no parameter 'Hr.Queue'",
        "unknown field `Hr.Queue`",
        "fired job.submit (job Bank.Lacks, date Hr.Queue)",
        "and '(hidden)' is not one",
        '"queue":"(hidden)"',
    ],
)
def test_the_guess_did_come_back(seen, words):
    assert any(words in piece for *_, pieces in seen[0] for piece in pieces)
