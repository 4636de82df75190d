from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from latchlog.engine.model.definitions import Frequency, JobDefinition
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.statuses import Status
from latchlog.engine.rules.text.tokens import Expansion, expand, has_tokens, resolve_date, token_problem
from tests.scopes import DAY, PASSWORD, job_scope
from tests.time.build import BANK, LAST, NEW_YORK, define


@pytest.mark.parametrize(
    ("token", "expected"),
    [
        ("$JOB NAME", "Load"),
        ("$job  name", "Load"),
        ("$JOBID", "5"),
        ("$JOB STATUS", "JOB_LATE_TO_FINISH"),
        ("$JOB TERMINATION", "no feed"),
        ("$JOB STARTTIME", "2027-03-25T23:30:15-04:00"),
        ("$FREQUENCY NAME", "Daily"),
        ("$MACHINE NAME", "node1"),
        ("$SCHEDULE NAME", "Close"),
        ("$EVENT NAME", "Feed"),
        ("$EVENT KEY", "k2"),
        ("$EVENT COMMENT", "resent"),
        ("$EVENT FILE", "/in/a"),
        ("$DATE", "2027-03-25"),
        ("$TIME", "23:30:15"),
        ("$TIME(%H%M)", "2330"),
        ("$NOW(-1m)", "2027-02-25T23:30:15-05:00"),
        ("$SCHEDULE DATE", "2027-03-25"),
        ("$SCHEDULE DATE(+1d,%Y%m%d)", "20270326"),
        ("$SCHEDULE DATE(-2W, %b %d, %Y)", "Mar 11, 2027"),
        ("$SCHEDULE DATE(,%j)", "084"),
        ("$SCHEDULE DATE(+2wd)", "2027-03-29"),
        ("$SCHEDULE DATE(eom)", "2027-03-31"),
        ("$SCHEDULE DATE(-1eom)", "2027-02-28"),
    ],
)
def test_built_in_tokens(token, expected):
    scope = job_scope(define(timezone=NEW_YORK), status=Status.LATE_TO_FINISH, frequency="Daily")
    assert token_problem(f"[[{token}]]") is None
    assert expand(f"<[[{token}]]>", scope) == Expansion(f"<{expected}>")


def test_a_month_offset_stops_at_the_months_end():
    assert expand("[[$SCHEDULE DATE(+1m)]]", replace(job_scope(), date=date(2028, 1, 31))).text == "2028-02-29"


def test_the_calendar_for_working_days():
    token, two = "[[$SCHEDULE DATE(+1wd)]]", define(calendars={**BANK, "Other": {}})
    spec = JobDefinition(frequencies=(Frequency("Daily", calendar="Bank"),))
    assert expand(token, job_scope(define(calendars=BANK))).text == "2027-03-30"
    assert expand(token, job_scope(two)).unresolved == (token,)
    assert expand(token, job_scope(two, spec=spec, frequency="Daily")).text == "2027-03-30"


def test_the_order_of_lookup():
    scope = job_scope(define(properties=dict.fromkeys("ABCD", "defined")), parameters={"A": ""})
    scope.run.parameters.update(A="run", B="run")
    scope.state.properties.update(A="set", B="set", C="set")
    assert expand("[[A]],[[B]],[[C]],[[D]]", scope).text == ",run,set,defined"


def test_a_value_is_not_expanded_again():
    assert expand("[[A]]", job_scope(parameters={"A": r"[[Password]] \1"})) == Expansion(r"[[Password]] \1")


def test_secrets_stay_apart():
    assert expand("[[REGION]]:[[Password]]@x", job_scope()).text == ("EU:", PASSWORD, "@x")
    assert expand("[[Password]]", job_scope()).text == (PASSWORD,)


def test_unresolved_tokens_stay_and_are_listed():
    tokens = ("[[Nobody]]", "[[$JOB NAME]]", "[[$JOB ENDTIME]]", "[[$EVENT FILE]]", "[[$NOPE]]", "[[$DATE(+1m)]]")
    scope = replace(job_scope(), job=None, event=None, now=LAST)
    assert expand(" ".join(tokens * 2), scope) == Expansion(" ".join(tokens * 2), tokens)


@pytest.mark.parametrize("text", ["[[ -f $x ]]", "grep '[[:alpha:]]'", "[[1,2]]", "x[[1]]", 'df[["a"]]', "[[]]", "[[a"])
def test_other_double_brackets_are_text(text):
    assert not has_tokens(text)
    assert has_tokens(text + " [[Größe 2]]")


@pytest.mark.parametrize(
    ("token", "message"),
    [
        ("$JOBNAME", "did you mean '$JOB NAME'"),
        ("$JOB NAME(+1d)", "only dates and times"),
        ("$DATE(+1y)", "offset is wrong"),
        ("$DATE(1)", "offset is wrong"),
        ("$DATE(+99999d)", "too large"),
        ("$DATE(+1d", "isn't closed"),
        ("$DATE(+1d,yyyyMMdd)", "format is wrong"),
        ("$DATE(%999999Y)", "format is wrong"),
    ],
)
def test_bad_tokens(token, message):
    assert message in token_problem(f"[[Unknown]] [[{token}]]")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"+-,%()Y9 \0é", "wd", "m", "eom", "999"])).map("".join))
def test_a_token_resolves_exactly_when_it_has_no_problem(arguments):
    text = f"[[$NOW({arguments})]]"
    assert bool(expand(text, job_scope()).unresolved) == bool(token_problem(text))


@pytest.mark.parametrize(
    ("text", "day"),
    [("2027-03-01", 1), (" 20270302", 2), ("current", 25), ("Next", 26), ("PREVIOUS", 24), ("2027-03-05T03:00Z", 4)],
)
def test_date_fields(text, day):
    assert resolve_date(text, define(timezone=NEW_YORK), DAY) == date(2027, 3, day)


@pytest.mark.parametrize("text", ["03/04/2027", "270301", "2027-02-30", "2027-W09", "2027-03-05T03:00", "NEXT"])
def test_bad_date_fields(text):
    with pytest.raises(Refused, match="YYYY-MM-DD"):
        resolve_date(text, define(), date.max)
