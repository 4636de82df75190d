import pytest

from latchlog.engine.model.records import Secret
from tests.rules.harness import errors_in, goes


def say(text):
    return f"command: '$CONSOLE:DISPLAY,{text}'"


def triggered(*triggers, job="", more=""):
    listed = ", ".join(f"{{{each}}}" for each in triggers)
    return f"events: {{A: {{}}}}\njobs:\n  J: {{run: x, triggers: [{listed}], {job}}}\n  Other: {{run: x}}\n{more}"


def test_status_triggers_fire_mid_run_and_the_others_only_at_the_end_in_the_order_written(given):
    sim = given(
        triggered(
            f"expression: 'job.exit_code == 3', {say('expression')}",
            f"status: Failed, {say('[[$JOB STATUS]] [[$JOB TERMINATION]]')}",
            f"exit_description: {{operator: NotEqualTo, value: 0}}, {say('description')}",
            f"status: running, {say('[[$JOB STATUS]]')}",
        ),
        outcomes={"J": goes(3)},
    )
    sim.submit("J")
    assert sim.messages() == ["JOB_RUNNING"]
    sim.stop_for("5m"), sim.stop_for("5m")
    assert sim.messages() == ["JOB_RUNNING", "expression", "JOB_FAILED 3", "description"]


@pytest.mark.parametrize(
    ("description", "comparison", "fires"),
    [
        ("4", "EqualTo, value: '04'", True),
        ("4", "NotEqualTo, value: 4", False),
        ("10", "GreaterThan, value: 9", True),
        ("10 rows", "GreaterThan, value: 9", False),
        ("4", "GreaterThan, value: 4", False),
        ("4", "GreaterThanOrEqualTo, value: 4", True),
        ("-5", "LessThan, value: -4", True),
        ("4", "LessThan, value: 4", False),
        ("4", "LessThanOrEqualTo, value: 4", True),
        ("4", "Range, value: 4, end: 10", True),
        ("10", "Range, value: 4, end: 10", True),
        ("11", "Range, value: 4, end: 10", False),
        ("10", "Range, value: 4, end: z", False),
        ("4.0", "EqualTo, value: 4", True),
        ("10.5", "GreaterThan, value: 9", True),
        ("-.5", "LessThan, value: -0.25", True),
        (" 10", "Range, value: 9.5, end: 10.5", True),
        ("0.10000000000000001", "GreaterThan, value: 0.1", True),
        ("1.10.0", "LessThan, value: 1.9", True),
        ("ABORTED  ", "EqualTo, value: aborted", True),
        ("résumé", "EqualTo, value: resume", False),
        ("Job ABORTED early", "Contains, value: aborted", True),
        ("104", "Contains, value: '04'", True),
        ("4", "Contains, value: '04'", False),
    ],
)
def test_comparisons(given, description, comparison, fires):
    trigger = f"exit_description: {{operator: {comparison}}}, {say('yes')}"
    sim = given(triggered(trigger), outcomes={"J": goes(7, description=description)})
    sim.submit("J"), sim.wait("1m")
    assert sim.messages() == ["yes"] * fires
    (evaluated,) = sim.entries("condition.evaluated")
    assert (evaluated.result, evaluated.values) == (fires, {"description": description})


def test_no_description_is_compared_as_empty_text(given):
    sim = given(triggered(f"exit_description: {{operator: EqualTo, value: ''}}, {say('empty')}"))
    sim.act("mark_ok", sim.submit("J", hold=True))
    assert sim.messages() == ["empty"]


def test_marks_fire_status_triggers_but_do_not_repeat_those_of_the_exit(given):
    sim = given(
        triggered(
            f"exit_description: {{operator: EqualTo, value: 3}}, {say('three')}",
            f"status: Failed, {say('failed')}",
            f"status: FinishedOk, {say('ok')}",
        ),
        outcomes={"J": goes(3)},
    )
    id = sim.submit("J")
    sim.wait("1m")
    for action in "mark_failed", "mark_ok", "mark_failed", "restart":
        sim.act(action, id)
    sim.wait("1m")
    assert sim.messages() == ["three", "failed", "ok", "failed", "three", "failed"]


def test_a_failure_to_initialize_fires_failed(given):
    sim = given(triggered(f"status: Failed, {say('failed')}", job="env: {X: '[[Missing]]'}"))
    sim.submit("J")
    assert sim.messages() == ["failed"]


def test_an_expression_that_errs_raises_an_alert(given):
    sim = given(triggered(f"expression: 'int(parameters.N) > 0', {say('no')}", job="parameters: {N: many}"))
    sim.submit("J"), sim.wait("1m")
    assert sim.messages() == [] and "trigger 1 of J" in sim.alert_text()


@pytest.mark.parametrize(("frequency", "expected"), [(None, ["Daily"]), ("End", ["end", "End"])])
def test_a_trigger_with_a_frequency_exists_only_on_jobs_built_for_it(given, frequency, expected):
    sim = given(
        triggered(
            f"status: Running, frequency: End, {say('end')}",
            f"status: Running, {say('[[$FREQUENCY NAME]]')}",
            job="frequencies: [{name: End, month_days: [-1]}, {name: Daily}]",
        )
    )
    sim.submit("J", frequency=frequency)
    assert sim.messages() == expected


def test_a_refused_command_is_logged_with_an_alert_and_later_triggers_fire(given):
    sim = given(triggered("status: Running, command: '$EVENT:CLEAR,A'", f"status: Running, {say('next')}"))
    sim.submit("J")
    assert (sim.messages(), len(sim.entries("command.refused"))) == (["next"], 1)
    assert "NotRaised" in sim.alert_text()


@pytest.mark.parametrize(
    ("trigger", "expected"),
    [
        ("status: Failed", "command"),
        ("status: Failed, command: '$JOB:KILL,,,J,surplus'", "comma"),
        ("status: Failed, " + say("${inputId}"), "token"),
        (f"status: Failed, frequency: Gone, {say('x')}", "never fire"),
        (f"exit_description: {{operator: Range, value: 4}}, {say('x')}", "needs an end"),
        (f"status: exceededMaxRuntime, {say('x')}", "max_run_time"),
        (f"status: LateToFinish, {say('x')}", "late_to_finish_after"),
    ],
)
def test_a_trigger_that_cannot_work_is_refused_naming_the_job_and_its_number(trigger, expected):
    errors = errors_in(triggered(f"status: Failed, {say('fine')}", trigger))
    assert expected in errors and "job 'J', trigger 2" in errors


def test_commas_in_tokens_and_values_shift_no_field(given):
    command = "$JOB:ADD,[[$SCHEDULE DATE(+1d,%Y%m%d)]],,Takes,,X=[[P]]"
    more = "  Takes: {parameters: {X: null}}\nproperties: {P: 'a,b;Y=[[$DATE]]'}"
    sim = given(triggered(f"status: Running, command: '{command}'", more=more))
    sim.submit("J")
    assert (str(sim.job("Takes").date), sim.job("Takes").parameters) == ("2027-03-02", {"X": "a,b;Y=[[$DATE]]"})


def test_an_unresolved_token_stays_and_is_listed(given):
    sim = given(triggered(f"status: Running, {say('a, [[Missing]]')}"))
    sim.submit("J")
    assert (sim.messages(), sim.entries("trigger.fired")[0].unresolved) == (["a, [[Missing]]"], ("[[Missing]]",))


def test_a_lookup_tries_the_job_then_its_run_even_when_closed_then_the_globals(given):
    more = "properties: {X: global, Y: global, Z: global}\nworkflows: {W: {jobs: [J], properties: {X: run, Y: run}}}"
    triggers = (f"status: {status}, {say('[[X]] [[Y]] [[Z]]')}" for status in ("Running", "Failed"))
    sim = given(triggered(*triggers, job="parameters: {X: job}", more=more))
    sim.build(), sim.wait("1s"), sim.send("workflow.cancel", workflow="W"), sim.wait("1m")
    sim.send("property.set", name="Z", value="set"), sim.act("mark_failed", "J")
    assert (sim.runs(), sim.messages()) == ("Cancelled", ["job run global", "job run set"])
    sim.send("property.set", name="Z", value="again"), sim.act("restart", "J")
    assert (sim.runs(), sim.messages()[2:]) == ("Open", ["job run again"])


def test_a_secret_resolves_only_inside_an_effect(given):
    sim = given(triggered(f"status: Running, {say('[[Key]]')}", job="env: {KEY: 'k=[[Key]]'}"))
    sim.send("property.set", name="Key", value="v1", secret=True), sim.submit("J")
    assert sim.entries("task.requested")[0].env == {"KEY": ("k=", Secret("Key", "v1"))}
    assert (sim.messages(), len(sim.entries("command.refused"))) == ([], 1)
    assert "secret" in sim.alert_text()
    assert "is a secret" in sim.refusal("property.set", name="Key", value="plain")


def test_an_overrun_trigger_kills_the_firing_job_and_no_other(given):
    trigger = "status: exceededMaxRuntime, command: '$JOB:KILL,,,[[$JOB NAME]]'"
    sim = given(triggered(trigger, job="max_run_time: 10m"), outcomes={"J": goes(takes="1h")})
    sim.submit("J"), sim.wait("5m"), sim.submit("J"), sim.wait("5m")
    assert sim.statuses() == "Failed Running"


def test_a_name_in_a_trigger_means_the_job_of_the_same_run_even_once_it_has_closed(given):
    more = "workflows: {W: {jobs: [J, Other]}}"
    sim = given(triggered("status: Failed, command: '$JOB:CANCEL,,,Other'", more=more))
    sim.build(), sim.wait("1m"), sim.build(date="NEXT"), sim.act("mark_failed", sim.jobs("J")[0].id)
    assert sim.statuses("Other") == "FinishedOk Scheduled"
    assert "FinishedOk" in sim.alert_text("command_refused")
