"""Whatever users and tasks may put in keys, data, descriptions and properties, the rules decide and the log holds."""

import json
import os
from contextlib import suppress
from datetime import datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from latchlog.engine.log.snapshots import decode_state, encode_state
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.limits import Limits
from latchlog.engine.runtime import admission
from tests.awkward import AWKWARD
from tests.replaying import assert_replays
from tests.rules.harness import Bench, goes, loaded

EXAMPLES = int(os.environ.get("LATCHLOG_TEST_EXAMPLES", "60"))
EDGES = (
    *("12\x1e", "\x1c7", "1_000", "٣", "+", "nan", "1e999", str(2**63), str(-(2**63) - 1), "(", "(?P<", "a{99999}"),
    *("0001-01-01", "9999-12-31", "1970-01-01", "8999-12-31", "9999-12-31T23:59:59-23:59", "0001-01-01T00:00:00Z"),
    *("NEXT", "[[Text]]", "[[$JOB TERMINATION]]", "Echo", "Feed", "W", "315576000000s", "Europe/London", "../x"),
)
texts = st.one_of(st.text(max_size=20), st.lists(st.sampled_from(AWKWARD + EDGES), min_size=1, max_size=2).map("".join))
scalars = texts | st.integers() | st.sampled_from([2**63, 2**64, -(2**63) - 1, 10**400]) | st.floats() | st.booleans()
values = st.recursive(st.none() | scalars, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=4)
moments = st.datetimes() | st.sampled_from([datetime(1970, 1, 1), datetime(8999, 12, 31, 23, 59)])

EXPRESSIONS = [
    "int(job.description) + 1 > 5",
    "double(properties.Text) * 1e308 > 0.0",
    "job.description.matches(properties.Text)",
    "timestamp(properties.Text) + duration(job.description) < Time.now()",
    "Time.now().getHours(properties.Text) > 3",
    "Event.isEventRaised('Feed', parameters.P) || Event.pendingCount(properties.Text) > 0",
]
COMMANDS = [
    "$EVENT:RAISE,Echoed,[[$JOB TERMINATION]],[[$EVENT COMMENT]]",
    "$EVENT:CLEAR,Echoed,[[P]]",
    "$JOB:ADD,[[Text]],,Quiet,,P=[[$JOB TERMINATION]]",
    "$JOB:HOLD,,,[[$JOB TERMINATION]]",
    "$SCHEDULE:BUILD,[[$JOB TERMINATION]],W",
    "$PROPERTY:SET,[[P]],[[$EVENT FILE]]",
    "$NOTIFY:EMAIL,[[Text]],,,[[P]],[[$SCHEDULE DATE(+9999m)]] [[$SCHEDULE DATE(-9999w,%G)]] [[$JOB ENDTIME(1eom)]]",
]
OPERATORS = ("EqualTo", "GreaterThan", "LessThanOrEqualTo", "Contains")
TRIGGERS = [
    *({"expression": each, "command": "$CONSOLE:DISPLAY,met"} for each in EXPRESSIONS),
    *({"exit_description": {"operator": each, "value": "5"}, "command": "$CONSOLE:DISPLAY,met"} for each in OPERATORS),
    *({"status": "FinishedOk", "command": each} for each in COMMANDS),
]
DEFINITIONS = loaded(
    json.dumps(
        {
            "timezone": "Pacific/Kiritimati",
            "properties": {"Text": "x"},
            "targets": {"email": "mailto://localhost"},
            "events": {
                "Feed": {"keyed": True, "expire_after": "1m", "on_clear": ["$CONSOLE:DISPLAY,[[$EVENT KEY]]"]},
                "Echoed": {"keyed": True},
            },
            "jobs": {
                "Quiet": {"parameters": {"P": ""}, "latest_start_after": "1h"},
                "Echo": {
                    "run": ["echo", "[[P]]", "[[Text]]"],
                    "parameters": {"P": "[[$EVENT COMMENT]]"},
                    "triggers": TRIGGERS,
                    "wait": [{"event": "Feed", "auto_submit": "always", "when": "size(parameters.P) >= 0"}],
                },
            },
            "workflows": {"W": {"jobs": ["Quiet"]}},
        }
    )
)


def command(type, optional, **required):
    return st.fixed_dictionaries({"type": st.just(type), **required}, optional={"comment": texts, **optional})


commands = st.one_of(
    command("event.raise", {"data": values}, event=st.just("Feed"), key=st.just("k") | texts),
    command("event.raise", {}, event=st.just("Feed"), key=st.just("k"), data=st.fixed_dictionaries({"n": values})),
    command("event.clear", {"data": values, "id": st.integers()}, event=st.just("Feed"), key=st.just("k") | texts),
    command("event.withdraw", {}, id=st.integers()),
    command("property.set", {}, name=st.just("Text") | texts, value=scalars),
    command(
        "job.submit",
        {"key": texts, "date": texts, "at": moments, "parameters": st.fixed_dictionaries({"P": scalars})},
        job=st.sampled_from(["Echo", "Quiet"]),
    ),
    command("workflow.build", {"key": texts, "date": texts}, workflow=st.just("W")),
    *(
        command(type, {"date": texts}, job=texts | st.integers())
        for type in ("job.kill", "job.restart", "job.mark_failed")
    ),
)


@settings(max_examples=EXAMPLES, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(commands, texts, st.sampled_from([0, 0, 1, -1, 2**31])), min_size=1, max_size=5))
def test_no_text_or_value_makes_the_rules_fail(script):
    sim = Bench(DEFINITIONS)
    for fields, description, exit_code in script:
        sim.outcomes["Echo"] = goes(exit_code, description=description)
        with suppress(Refused):
            sim.do(admission.copy_of(fields, Limits()))
        sim.raises("Feed", key=str(sim.state.position), comment=description)
        sim.wait("2m")
    assert sim.entries("trigger.fired")
    assert_replays(sim.log)
    assert encode_state(decode_state(encode_state(sim.state))) == encode_state(sim.state)
