import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from latchlog.engine.rules.text.expressions import Evaluation, evaluate, expression_problem
from tests.scopes import DEFINITIONS, scope_with_events


def problem(source):
    return expression_problem(source, DEFINITIONS, scope_with_events().parameters)


@pytest.mark.parametrize(
    "source",
    [
        " =parameters.REGION === 'EU' && parameters.REGION !== \"US\"",
        "int(parameters.COUNT) >= 12 && 1 <= 2",
        "parameters['odd name'] == 'x' && parameters[['REGION'][0]] in ['EU']",
        "has(parameters.REGION) && !has(parameters.GONE) && 'Mode' in properties && !('X' in properties)",
        "!has(parameters.GONE) || parameters.GONE == 'x'",
        "properties.Mode.startsWith('li') // and parameters.GONE",
        "size('a===b and job.x') == 15 && 'it\\'s //' != r'\\d'",
        "job.exit_code == 3 && job.status == 'Failed' && job.name == 'Load' && job.id == 5 && job.attempt == 1",
        "job.date == '2027-03-25' && job.key == 'k1' && job.description.matches('^no') && !job.overran",
        "job.frequency == null && job.frequency != 'Daily' && !has(job.ended_at) && has(job.exit_code)",
        "Time.now() - job.started_at < duration('1m') && Time.now().getHours() == 3",
        "Time.isTimeWindowOpenNow('Night')",
        "Event.isEventRaised('P.Go') && !Event.isEventRaised('Idle') && Event.pendingCount('P.' + 'Go') == 1",
        "Event.isEventRaised('Order') && !Event.isEventRaised('Order', 'k2') && Event.pendingCount('Order', '') == 0",
    ],
)
def test_true_expressions(source):
    assert problem(source) is None
    evaluation = evaluate(source, scope_with_events())
    assert (evaluation.result, evaluation.error) == (True, None)


def test_only_what_was_read_is_recorded():
    source = "Event.isEventRaised('P.Go') && Time.now() == job.requested && parameters.REGION == 'US' && job.id == 5"
    now = "2027-03-26T03:30:15Z"
    values = {"Event.isEventRaised('P.Go')": True, "Time.now()": now, "job.requested": now, "parameters.REGION": "EU"}
    assert evaluate(source, scope_with_events()) == Evaluation(False, None, values)


def test_a_job_without_an_exit_code_equals_no_number():
    assert evaluate("job.exit_code == 3", scope_with_events(exit_code=None)) == Evaluation(
        False, None, {"job.exit_code": None}
    )


def test_before_a_job_exists_the_key_is_the_events():
    early = replace(scope_with_events(), job=None, run=None)
    assert evaluate("Event.isEventRaised('Order')", early).result is False
    assert evaluate("Event.isEventRaised('Order')", replace(early, event=replace(early.event, key="k1"))).result
    assert "no job" in evaluate("job.id == 5", early).error


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("properties.Password == ''", "is a secret"),
        ("properties['Pass' + 'word'] == ''", "is a secret"),
        ("properties.Mod == ''", "did you mean 'Mode'"),
        ("int(parameters.REGION) > 1", "cannot convert"),
        ("parameters.CUT == 'a'", "NUL"),
        ("parameters.LATIN == 'a'", "aren't text"),
        ("1 / 0 == 1", "zero"),
        ("job.exit_code", "not true or false"),
        ("Event.isEventRaised(parameters.REGION)", "no event named 'EU'"),
        ("Time.isTimeWindowOpenNow(parameters.REGION)", "no window named 'EU'"),
        ("1 +", "Syntax error"),
    ],
)
def test_an_error_is_neither_true_nor_false(source, message):
    evaluation = evaluate(source, scope_with_events(parameters={"REGION": "EU", "CUT": "a\0b", "LATIN": "\udce9"}))
    assert evaluation.result is None
    assert message in evaluation.error


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "Syntax error"),
        ("parameters.REGION", "not true or false"),
        ("job.exit_code", "not true or false"),
        ("parameters.REGON == 'EU'", "did you mean 'REGION'"),
        ("parameters['region'] == 'EU'", "did you mean 'REGION'"),
        ("parameter.REGION == 'EU'", "did you mean 'parameters'"),
        ("parameters.REGION == EU", "quote text"),
        ("parameters.REGION = 'EU'", "write =="),
        ("true AND false", "write &&"),
        ("parameters.COUNT > 3", "int(...)"),
        ("job.exit_code == '3'", "text and a number"),
        ("job.exitcode == 3", "did you mean 'exit_code'"),
        ("job.status == 'failed'", "did you mean 'Failed'"),
        ("Event.isEventRased('Idle')", "did you mean 'Event.isEventRaised'"),
        ("Event.isEventRaised('P.go')", "did you mean 'P.Go'"),
        ("Event.pendingCount('Idle', 'k') > 0", "isn't keyed"),
        ("Time.isTimeWindowOpenNow('Nite')", "no window"),
        ("[1].all(x, x > 0)", "not known"),
        ("(" * 99 + "true" + ")" * 99, "limit"),
        ("'\ud800' == ''", "aren't text"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_problems(source, message):
    assert message in problem(source)


PARTS = [*"()[]'\".!=+ ", "parameters", "job", ".id", ".REGION", "has", " in ", "==", "1", "true", "null", "Time.now()"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PARTS), max_size=8).map("".join))
def test_any_text_gives_a_result_or_an_error(source):
    evaluation = evaluate(source, scope_with_events())
    assert (evaluation.result is None) != (evaluation.error is None)
    assert problem(source) != ""


@pytest.mark.parametrize(
    ("zone", "parts"),
    [
        ("Europe/London", [2027, 6, 1, 0, 181, 4, 0, 30, 15, 250]),
        ("america/new_york", [2027, 5, 30, 29, 180, 3, 19, 30, 15, 250]),
        ("+05:45", [2027, 6, 1, 0, 181, 4, 5, 15, 15, 250]),
        ("-00:30", [2027, 5, 30, 29, 180, 3, 23, 0, 15, 250]),
    ],
)
def test_zones_need_no_files_of_the_system(monkeypatch, tmp_path, zone, parts):
    monkeypatch.setenv("TZDIR", str(tmp_path))
    names = "FullYear Month Date DayOfMonth DayOfYear DayOfWeek Hours Minutes Seconds Milliseconds"
    for name, part in zip(names.split(), parts, strict=True):
        source = f"timestamp('2027-06-30T23:30:15.250Z').get{name}('{zone}') == {part}"
        assert (problem(source), evaluate(source, scope_with_events())) == (None, Evaluation(True)), name


def test_a_misspelt_zone_is_found_when_checked_or_else_when_read():
    assert "did you mean 'Europe/London'" in problem("Time.now().getHours('Europe/Lundon') > 8")
    assert "no time zone named 'Paris'" in problem("job.requested . getDate ( 'Paris' ) > 8")
    assert (
        "no time zone named 'EU'" in evaluate("Time.now().getHours(parameters.REGION) > 8", scope_with_events()).error
    )
    assert evaluate("duration('2h').getHours() == 2 && Time.now().getHours( ) >= 0", scope_with_events()).result
