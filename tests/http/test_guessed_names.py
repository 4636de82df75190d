"""A token that can't read is answered alike whether or not a name outside its scope exists."""

import msgspec
import pytest

import latchlog
from tests.rules.harness import unchecked

THEIRS = """
properties: {Hr.Rate: "1"}
calendars: {Hr.Days: {}, Shared.Days: {}}
windows:
  Hr.Night: {open: [{from: "20:00", until: "23:00"}]}
  Shared.Day: {open: [{calendar: Hr.Days}], except: Hr.Night}
queues: {Shared.Queue: {window: Hr.Night}}
resources: {Hr.Lock: {capacity: 1}, Shared.Lock: {capacity: 1}}
agent_groups: {Hr.Pool: [hr-1]}
targets: {Hr.Ops: 'json://localhost', 'Hr.Desk@x': 'json://localhost'}
events: {Hr.Layoffs: {private: true}, Hr.Daily: {keyed: date}, Shared.In: {}, Shared.Private: {private: true}}
profiles: {Hr.Fast: {}}
jobs: {Hr.Pay: {agent: Hr.Box, parameters: {SALARY: "1"}, phases: [{name: Hr.Phase}]}}
"""


def job(keys):
    return f"jobs: {{Lab.J: {{{keys}}}}}"


def when(expression):
    return job(f'triggers: [{{expression: "{expression}", command: "$JOB:ADD,,,Lab.J"}}]')


GUESSES = [
    ("Bulk", job("wait: [NAME]")),
    ("Hr.Layoffs", job("wait: [NAME]")),
    ("Hr.Daily", job("wait: [{event: NAME, key: soon}]")),
    ("Bulk", "workflows: {Lab.W: {jobs: {}, wait: [NAME]}}"),
    ("Bulk", when("Event.isEventRaised('NAME')")),
    ("Bulk", when("Event.pendingCount('NAME' + '') > 0")),
    ("Bulk", when("Event . isEventRaised('NAME')")),
    ("Hr.Night", when("Time.isTimeWindowOpenNow('NAME')")),
    ("Hr.Night", when("Time.isTimeWindowOpenNow(true ? 'NAME' : '')")),
    ("Hr.Night", job("wait: [{event: Shared.In, window: {name: NAME}}]")),
    ("Hr.Night", "queues: {Lab.Q: {window: NAME}}"),
    ("Hr.Night", "windows: {Lab.W: {open: [{}], except: NAME}}"),
    ("Hr.Queue", job("queue: NAME")),
    ("Hr.Lock", job("uses: {NAME: 2}")),
    ("Hr.Days", job("calendar: NAME")),
    ("Hr.Days", job("frequencies: [{name: f, calendar: NAME}]")),
    ("Hr.Days", "events: {Lab.E: {expected: {by: '09:00', calendar: NAME}}}"),
    ("Hr.Days", job("") + "\nschedules: {Lab.S: {cron: '@daily', submit: Lab.J, calendar: NAME}}"),
    ("Hr.Pay", "workflows: {Lab.W: {jobs: [NAME]}}"),
    ("Hr.Pay", job("phases: [{name: p, before: [{run_job: NAME}]}]")),
    ("Hr.Fast", job("") + "\nschedules: {Lab.S: {cron: '@daily', submit: Lab.J, profile: NAME}}"),
    ("Hr.Phase", "profiles: {Lab.P: {phases: {NAME: true}}}"),
    ("SALARY", "profiles: {Lab.P: {parameters: {NAME: x}}}"),
    ("Hr.Rate", job("env: {A: '[[NAME]]'}")),
    ("Hr.Secret", job("env: {A: '[[NAME]]'}")),
    ("Hr.Ops", job("notify: [NAME]")),
    ("Hr.Desk@x", job("triggers: [{status: Failed, command: {type: notify, to: NAME}}]")),
    ("Hr.Pool", job("run: x, agent: NAME")),
    ("Hr.Pool", "agent_groups: {Lab.Pool: [NAME]}"),
    ("Hr.Box", "agent_groups: {NAME: [lab-1]}"),
    # These refer to nothing, but the answer repeats them.
    ("Hr.Pay", job("") + "\nschedules: {Lab.S: {cron: '@daily', submit: Lab.J, timezone: NAME}}"),
    ("Bulk", job("env: {NAME: '[[$DATE+1wd]]'}")),
]


@pytest.fixture(scope="module")
def lab(server, tmp_path_factory):
    (theirs := tmp_path_factory.mktemp("theirs") / "latchlog.yaml").write_text(THEIRS)
    with latchlog.sync.connect(server.url, server.token) as admin:
        admin.apply(theirs, project="personnel")
        admin.execute(latchlog.SetProperty("Hr.Secret", "hunter2", secret=True))
        token = admin.create_token("lab", "deployer", "Lab.*", project="lab", agents="lab-*", uses="Shared.*")
    with server.http(token) as http:
        yield http


def dry_run(http, yaml):
    return http.put("/v1/definitions?project=lab&dry_run=true", content=msgspec.json.encode(unchecked(yaml)))


def assert_refused_alike(ask, name):
    unused = f"{name[:-1]}z"
    right, wrong = ask(name), ask(unused)
    assert right.is_client_error
    assert right.text.replace(name, "NAME") == wrong.text.replace(unused, "NAME")


@pytest.mark.parametrize(("name", "yaml"), GUESSES)
def test_an_apply_confirms_no_guess(lab, name, yaml):
    assert_refused_alike(lambda guess: dry_run(lab, yaml.replace("NAME", guess)), name)


def test_a_warning_confirms_no_guess(lab):
    [warning] = dry_run(lab, job("directory: '/srv/${Bulk}'")).json()["warnings"]
    assert "${Bulk} is taken as written" in warning["message"]


def test_a_malformed_request_confirms_no_guess(server, lab):
    assert_refused_alike(lambda guess: lab.put("/v1/definitions?project=lab", json={guess: 1}), "Hr.Pay")
    with latchlog.sync.connect(server.url, server.token) as admin:
        token = admin.create_token("feed", "producer", "Pay.*")
    with server.http(token) as feed:
        command = {"type": "event.raise", "event": "Pay.In"}
        assert_refused_alike(lambda guess: feed.post("/v1/commands", json=command | {guess: 1}), "Hr.Pay")


def test_what_is_granted_can_be_used_but_not_changed(lab):
    shared = "queue: Shared.Queue, uses: {Shared.Lock: 1}, calendar: Shared.Days"
    wait = "{event: Shared.In, window: {name: Shared.Day}, when: \"Event.pendingCount('Shared.In') < 2\"}"
    yaml = job(f"{shared}, wait: [{wait}]") + "\nwindows: {Lab.W: {open: [{}], except: Shared.Day}}"
    assert dry_run(lab, yaml).json()["added"] == ["windows.Lab.W", "jobs.Lab.J"]
    for keys in "raise: [Shared.In]", "wait: [{event: Shared.In, clears: true}]", "wait: [Shared.Private]":
        assert "is outside the scope" in dry_run(lab, job(keys)).json()["detail"]


def test_a_refusal_says_how_a_name_is_granted(lab):
    detail = dry_run(lab, job("wait: [Shared.I]")).json()["detail"]
    assert "did you mean 'Shared.In'?" in detail
    assert "only to names that match Lab.*, Shared.*" in detail
    assert "--use" in detail
