import pytest

from latchlog.engine.model import commands as c
from latchlog.engine.model.errors import Refused
from latchlog.engine.rules.text.commands import parse_text_command

TOMORROW = "[[$SCHEDULE DATE(+1d,%Y%m%d)]]"


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("$EVENT:RAISE,Feed", c.RaiseEvent("Feed")),
        ("$event:clear, Feed ,k,late, again", c.ClearEvent("Feed", "k", comment="late, again")),
        ("$JOB:KILL,,,[[$JOB NAME]]", c.KillJob("[[$JOB NAME]]")),
        ("$JOB:KILL", c.KillJob("")),
        ("$JOB:HOLD,next,Close,42", c.HoldJob(42, "Close", "NEXT")),
        ("$JOB:ADD,,,", c.SubmitJob("", workflow="")),
        (
            f"$JOB:ADDHLD,{TOMORROW},Close,Load,Daily,A=1,2; B={TOMORROW};C=x=y;",
            c.SubmitJob(
                "Load",
                {"A": "1,2", "B": TOMORROW, "C": "x=y"},
                date=TOMORROW,
                frequency="Daily",
                hold=True,
                workflow="Close",
            ),
        ),
        ("$SCHEDULE:BUILDHLD,2027-03-01,Close", c.BuildWorkflow("Close", "2027-03-01", hold=True)),
        ("$SCHEDULE:BUILD,,", c.BuildWorkflow()),
        ("$SCHEDULE:HOLD,,Close", c.HoldWorkflow("Close")),
        ("$SCHEDULE:RELEASE,,Close", c.ReleaseWorkflow("Close")),
        ("$SCHEDULE:CANCEL,,Close", c.CancelWorkflow("Close")),
        (f"$PROPERTY:SET,Day,{TOMORROW}", c.SetProperty("Day", TOMORROW)),
        ("$PROPERTY:DELETE,Day", c.DeleteProperty("Day")),
        ("$CONSOLE:DISPLAY,one, two", c.Message("one, two")),
        ("$NOTIFY:LOG,w,17,one, two", c.Message("one, two", "warning", "17")),
        ("$NOTIFY:EMAIL,a@x;b@x,c@x,,Late,one, two", c.Notify(("a@x", "b@x"), "Late", "one, two", ("c@x",))),
    ],
)
def test_forms(text, command):
    assert parse_text_command(text) == command


def test_every_job_action():
    words = ["HOLD", "RELEASE", "START", "CANCEL", "SKIP", "KILL", "RESTART", "GOOD", "BAD", "REVIEW", "FIXED"]
    actions = " ".join(parse_text_command(f"$JOB:{word},,,Load").action for word in words)
    assert actions == "hold release start cancel skip kill restart mark_ok mark_failed review fix"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "blank"),
        ("$JOB:KIL,,,Load", "did you mean '.JOB:KILL'"),
        ("$JOB:KILL,,,Load,Report", "comma from the job field"),
        ("$JOB:KILL,Load", "the date field"),
        ("$JOB:KILL,01/02/2027,,Load", "day or the month first"),
        ("$PROPERTY:SET,Limit,1,000", "comma from the value field"),
        ("$JOB:ADD,,,Load,,REGION", "the parameters field"),
        ("$JOB:ADD,,,Load,,A=1;A=2", "twice"),
        ("$EVENT:RAISE", "the event field"),
        ("$NOTIFY:LOG,X,1,text", "the level field"),
    ],
)
def test_refusals_name_the_field(text, cause):
    with pytest.raises(Refused, match=cause):
        parse_text_command(text)
