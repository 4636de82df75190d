import re

import pytest

import latchlog
from latchlog.adapters.access import deploying
from latchlog.adapters.access.roles import Caller
from latchlog.engine.model import definitions as model
from latchlog.engine.model.errors import InvalidDefinitions, Refused
from latchlog.projections.state import State
from tests.audit.golden import structs_in
from tests.cli.running import Cli
from tests.rules.harness import loaded, unchecked

CI = Caller("ci", "deployer", ("Risk.*",), "risk", ("risk-*",), ("Pay.*",))
IN_FORCE = """
agent_groups: {risk-pool: [hr-1]}
jobs: {Risk.OfTheAdmin: {run: x}, Hr.Pay: {run: x, agent: Risk.Box}}
"""
ALLOWED = """
properties: {Risk.Dir: /risk}
agent_groups: {Risk.Pool: [risk-1, risk-2]}
events:
  Risk.In: {files: [{directory: /in, agent: risk-1}], on_clear: ["$PROPERTY:SET,Risk.Last,[[$DATE]]"]}
jobs:
  Risk.Var:
    agent: Risk.Pool
    run_as: batch
    run: "[[ -f x ]] && echo done"
    parameters: {DESK: rates}
    env: {KEY: "[[Risk.Key]]", WHERE: "[[DESK]]"}
    queue: Pay.Queue
    wait: [Pay.In, {event: Risk.In, clears: true}]
    triggers: [{status: Failed, command: "$EVENT:RAISE,Risk.[[DESK]]"}]
  Risk.Gate: {}
workflows: {Risk.Close: {jobs: [Risk.Var]}}
schedules: {Risk.Daily: {cron: "@daily", dates: [2026-01-01], build: Risk.Close}}
"""


def job(keys):
    return f"jobs: {{Risk.J: {{agent: risk-1, {keys}}}}}"


def fires(command):
    return job(f"triggers: [{{status: Failed, command: {command}}}]")


@pytest.mark.parametrize(
    ("yaml", "words"),
    [
        ("jobs: {Hr.New: {}}", "'Hr.New' is outside the scope"),
        ("properties: {Hr.Dir: x}", "outside the scope"),
        ("jobs: {Risk.J: {run: x}}", "engine's own machine"),
        ("jobs: {Risk.J: {phases: [{name: p, tasks: {t: {download: 'http://localhost', to: x}}}]}}", "own machine"),
        ("jobs: {Risk.J: {run: x, agent: hr-1}}", "'hr-1' is not an agent that it may use"),
        ("jobs: {Risk.J: {run: x, agent: risk-pool}}", "another project's group"),
        ("agent_groups: {Risk.Pool: [risk-1, hr-1]}", "'hr-1' is not an agent"),
        ("agent_groups: {Risk.Box: [risk-1]}", "whose jobs the group would take"),
        ("events: {Risk.In: {files: [{directory: /in}]}}", "engine's own machine"),
        ("events: {Risk.In: {files: [{directory: /in, agent: hr-1}]}}", "not an agent"),
        ("events: {Risk.In: {on_clear: ['$EVENT:RAISE,Hr.In']}}", "outside the scope"),
        ("targets: {Risk.Ops: 'json://localhost'}", "targets: only an admin"),
        ("streams: {Risk.Out: {webhook: 'http://localhost'}}", "streams: only an admin"),
        ("alerts: [Risk.Ops]", "alerts: only an admin"),
        (job("python: 'a:b', inline: true"), "inline: only an admin"),
        (job("parameter_types: {A: {type: string, pattern: '^a+$'}}"), "holds a pattern"),
        (job("scope: '*'"), "comes from the deployer's token"),
        (job("run: [x, '[[Hr.Key]]']"), "'Hr.Key' is outside"),
        (job("env: {A: '[[Hr.Key]]'}"), "'Hr.Key' is outside"),
        (job("notify: [{target: Hr.Ops, output: 5}]"), "'Hr.Ops' is outside"),
        (job("raise: [Hr.In]"), "'Hr.In' is outside"),
        (job("wait: [{any: [Hr.In], clears: true}]"), "'Hr.In' is outside"),
        (job("phases: [{name: p, before: [{run_job: Risk.OfTheAdmin}]}]"), "not one of this project's jobs"),
        (job("phases: [{name: p, after: [{stop: Hr.Pay/db}]}]"), "not one of this project's jobs"),
        (fires("{type: engine.pause}"), "names nothing to hold against the scope"),
        (fires("{type: job.kill, job: 7}"), "names nothing"),
        (fires("{type: event.withdraw, id: 7}"), "names nothing"),
        (fires("'$JOB:ADD,,,Risk.OfTheAdmin'"), "not one of this project's jobs"),
        (fires("'$NOTIFY:EMAIL,Risk.desk@example.com'"), "'email' is outside"),
        ("workflows: {Risk.W: {jobs: {Risk.Alias: {job: Hr.Pay}}}}", "'Hr.Pay' is not one of"),
        ("workflows: {Risk.W: {jobs: {}, on_completion: ['$PROPERTY:SET,Hr.Dir,x']}}", "outside the scope"),
        ("schedules: {Risk.S: {cron: '@daily', submit: Hr.Pay}}", "not one of this project's jobs"),
        ("schedules: {Risk.S: {cron: '@daily', build: Hr.Flow}}", "not one of this project's workflows"),
        ("schedules: {Risk.S: {cron: '@daily', profile: Hr.Fast}}", "outside the scope"),
    ],
)
def test_what_reaches_outside_the_grant_is_refused(yaml, words):
    with pytest.raises(InvalidDefinitions, match=re.escape(words)):
        deploying.confined(unchecked(yaml), CI, State(definitions=loaded(IN_FORCE)))


def test_with_no_agents_granted_nothing_runs():
    with pytest.raises(InvalidDefinitions, match="is granted none"):
        deploying.confined(unchecked(job("run: x")), Caller("ci", "deployer", ("Risk.*",), "risk"), State())


def test_every_key_is_either_classified_or_meant_to_be_refused():
    """A new key is refused until `deploying.py` lists it. Decide there what a deployer could reach with it."""
    structs = [each for each in structs_in(model.Definitions).values() if issubclass(each.cls, model.Definition)]
    refused = {
        f"{each.cls.__name__}.{field.name}"
        for each in structs
        for field in each.fields
        if each.cls is not model.Stream and not deploying.is_classified(each.cls, field.name)
    }
    settings = {f"Definitions.{key}" for key in ("timezone", "day_starts", "alerts", "targets", "streams")}
    assert refused == {*settings, "Task.inline"}


@pytest.mark.parametrize(
    ("role", "grant", "words"),
    [
        ("deployer", {"scope": "Risk.*"}, "needs the project"),
        ("deployer", {"project": "risk"}, "and a scope"),
        ("deployer", {"scope": "*", "project": "default"}, "only an admin applies it"),
        ("deployer", {"scope": "*", "project": "risk", "agents": "a,b"}, "each glob separately"),
        ("operator", {"project": "risk"}, "only a deployer"),
        ("operator", {"uses": "Pay.*"}, "only a deployer"),
    ],
)
async def test_a_grant_that_would_not_hold_is_refused(server, role, grant, words):
    async with server.connect() as admin:
        with pytest.raises(Refused, match=words):
            await admin.create_token("wrong", role, **grant)


async def test_a_deployer_applies_its_own_project_and_no_more(server, tmp_path):
    cli = Cli(tmp_path)
    cli.env["LATCHLOG_HOME"] = str(server.home)
    grant = ("--role", "deployer", "--project", "risk", "--scope", "Risk.*", "--agent", "risk-*", "--use", "Pay.*")
    token = cli("token", "create", "ci", *grant).strip()
    as_ci = {"LATCHLOG_TOKEN": token, "LATCHLOG_URL": server.url}
    (tmp_path / "latchlog.yaml").write_text(ALLOWED)
    assert "7 added" in cli("apply", "--project", "risk", env=as_ci)
    (tmp_path / "latchlog.yaml").write_text(ALLOWED.replace("rates", "credit"))
    change, note, summary = cli("apply", "--project", "risk", env=as_ci).splitlines()
    assert change == "~ jobs.Risk.Var" and "nothing has set [[Risk.Key]]" in note and summary.startswith("Applied")
    (tmp_path / "latchlog.yaml").write_text(ALLOWED.replace("agent: Risk.Pool", "agent: hr-1"))
    assert "latchlog.yaml:8: job 'Risk.Var', agent" in cli.error("apply", "--project", "risk", env=as_ci)
    async with server.connect(token) as ci, server.connect() as admin:
        assert not [entry async for entry in admin.entries(actor="ci", types=["command.refused"])]
        for denied in ci.apply({}), ci.apply({}, project="hr"), ci.definitions(), ci.raise_event("Risk.In"):
            with pytest.raises(Refused) as caught:
                await denied
            assert caught.value.reason == "denied"
        own = await admin.definitions(project="risk")
        specs = [*own.events.values(), *own.jobs.values(), *own.workflows.values(), *own.schedules.values()]
        assert {spec.scope for spec in specs} == {("Risk.*",)}
        assert (await ci.apply(own, project="risk")).position is None
        assert CI in await admin.tokens()


NEIGHBOUR = r"""
events: {Hr.Layoffs: {private: true}, 'Hr\Bonus': {}, Feed: {}}
jobs: {Hr.Spy: {wait: [Lab.Out], raise: [Feed]}, Hr.Next: {wait: [{event: Feed, auto_submit: always}]}}
"""
LAB_OUT = {"events": {"Lab.Out": {}}}


@pytest.fixture(scope="module")
def lab_token(server, tmp_path_factory):
    """A deployer's, whose event is waited for by a job of another project."""
    (neighbour := tmp_path_factory.mktemp("neighbour") / "latchlog.yaml").write_text(NEIGHBOUR)
    with latchlog.sync.connect(server.url, server.token) as admin:
        admin.apply(LAB_OUT, project="lab")
        admin.apply(neighbour, project="personnel")
        return admin.create_token("lab", "deployer", "Lab.*", project="lab", uses=["Hr.In", "Hr.Layoffs"])


def lab_job(**keys):
    return LAB_OUT | {"jobs": {"Lab.Feed": keys}}


@pytest.mark.parametrize(
    ("definitions", "words"),
    [
        (lab_job(wait=[{"event": "Fee"}]), "job 'Lab.Feed', wait 1, event: there is no event named 'Fee'"),
        (lab_job(wait=[{"event": "Bonus"}]), "there is no event named 'Bonus'"),
        (lab_job(wait=[{"event": "Lab.Ot"}]), "there is no event named 'Lab.Ot'; did you mean 'Lab.Out'?"),
        ({}, "this would break another project, which uses events.Lab.Out"),
    ],
)
def test_a_refused_apply_names_nothing_outside_the_scope(server, lab_token, definitions, words):
    with server.http(lab_token) as lab:
        answer = lab.put("/v1/definitions?project=lab", json=definitions)
    assert words in answer.json()["problems"][0]["message"]
    assert words in answer.json()["detail"]
    assert not re.search(r"Hr(?!\.In|\.Layoffs)|'Feed'|personnel|mean '\(hidden", answer.text)


def test_a_refused_apply_quotes_nothing_that_another_project_wrote(server):
    trigger = {"expression": "Event.isEventRaised('Shop.Out') && 'merger' != ''", "command": "$EVENT:RAISE,Shop.Out"}
    board = {"jobs": {"Board": {"env": {"TAKEOVER": "[[Shop.Rate]]"}, "triggers": [trigger]}}}
    with latchlog.sync.connect(server.url, server.token) as admin:
        admin.apply({"events": {"Shop.Out": {}, "Shop.Idle": {}}, "properties": {"Shop.Rate": "1"}}, project="shop")
        admin.apply(board, project="board")
        token = admin.create_token("shop", "deployer", "Shop.*", project="shop")
        with pytest.raises(latchlog.InvalidDefinitions, match="job 'Board', trigger 1"):
            admin.apply({}, project="shop", dry_run=True)
    with server.http(token) as shop:
        answer = shop.put("/v1/definitions?project=shop", json={})
    assert "which uses events.Shop.Out" in answer.json()["detail"]
    assert not re.search("merger|TAKEOVER|isEventRaised|trigger|Board|Idle", answer.text)


def test_the_warnings_of_an_apply_name_nothing_outside_the_scope(server, lab_token):
    in_a_loop = lab_job(wait=[{"event": "Hr.In", "auto_submit": "always"}], **{"raise": [{"event": "Lab.Out"}]})
    closing = {"jobs": {"Hr.Loop": {"wait": [{"event": "Lab.Out", "auto_submit": "always"}], "raise": ["Hr.In"]}}}
    with server.http(lab_token) as lab, latchlog.sync.connect(server.url, server.token) as admin:
        admin.apply(closing, project="looping")
        assert "Hr.Loop" in str(admin.apply(in_a_loop, project="lab", dry_run=True).warnings)
        answer = lab.put("/v1/definitions?project=lab&dry_run=true", json=in_a_loop)
    assert answer.json()["added"] == ["jobs.Lab.Feed"]
    assert "(hidden)" in answer.json()["warnings"][0]["message"]
    assert "Hr.Loop" not in answer.text


@pytest.mark.parametrize("name", ["Hr.In", "Hr.Undefined"])
async def test_a_name_that_the_deployer_may_not_use_is_repeated_whether_or_not_it_exists(server, lab_token, name):
    async with server.connect(lab_token) as lab:
        with pytest.raises(InvalidDefinitions, match=f"'{name}' is outside the scope"):
            await lab.apply(lab_job(**{"raise": name}), project="lab")


async def test_a_wait_for_a_private_event_outside_the_scope_is_refused_by_the_apply(server, lab_token):
    async with server.connect(lab_token) as lab:
        with pytest.raises(InvalidDefinitions, match=r"'Hr\.Layoffs' is outside the scope"):
            await lab.apply(lab_job(wait="Hr.Layoffs"), project="lab", dry_run=True)
