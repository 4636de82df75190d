"""Seeded fuzzing of the parsers. Sound input is mangled, and nothing but the parser's own error may come out.

Set `LATCHLOG_TEST_ROUNDS` to go on for longer.
"""

import os
from collections import Counter
from datetime import UTC, date, datetime
from random import Random

import msgspec

from latchlog.engine.audit.chain import verify
from latchlog.engine.audit.exports import exported, pages_in
from latchlog.engine.log.following import position_of
from latchlog.engine.model.commands import Command, Message
from latchlog.engine.model.commits import Head, seal
from latchlog.engine.model.definitions import Comparison, Definitions
from latchlog.engine.model.durations import format_duration, parse_duration
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.limits import Limits
from latchlog.engine.rules.text.commands import parse_text_command
from latchlog.engine.rules.text.comparisons import compare
from latchlog.engine.rules.text.tokens import expand, resolve_date, token_problem
from latchlog.engine.runtime import admission
from latchlog.engine.simulation.simulator import Simulation
from tests.awkward import AWKWARD
from tests.faults.faults import Faults
from tests.faults.storage import FaultyLog
from tests.scopes import job_scope

ROUNDS = int(os.environ.get("LATCHLOG_TEST_ROUNDS", "4000"))


def mangled(samples, rounds=ROUNDS):
    random = Random(0)
    yield from samples
    for _ in range(rounds):
        text = random.choice(samples)
        for _ in range(random.choice((1, 1, 2, 4))):
            start, other = random.randrange(len(text) + 1), random.choice(samples)
            borrowed = other[random.randrange(len(other)) :][: random.randrange(12)]
            piece = random.choice(("", borrowed, random.choice(AWKWARD), random.choice(AWKWARD)))
            text = text[:start] + piece + text[start + random.choice((0, 0, 1, 3, 50)) :]
        yield text


def fuzz(read, samples, own_error=Refused):
    outcomes = Counter()
    for text in mangled(samples):
        try:
            read(text)
            outcomes["read"] += 1
        except Exception as error:
            # A library's ValueError would pass for the parser's own, but it doesn't quote the input.
            is_own = type(error) is own_error and (own_error is Refused or str(error)[0] in "'\"")
            assert is_own and 0 < len(str(error)) < 2_000, f"{text[:200]!r} gave {error!r:.300}"
            outcomes["refused"] += 1
    assert min(outcomes["read"], outcomes["refused"]) > 20, outcomes


def test_text_commands():
    def read(text):
        command = parse_text_command(text)
        assert msgspec.json.decode(msgspec.json.encode(command), type=Command) == command

    samples = [
        "$JOB:ADD,CURRENT,Close,Load,Daily,A=1;B=[[$DATE(+1d,%Y%m%d)]]",
        "$JOB:KILL,2027-03-01,,12",
        "$EVENT:RAISE,Feed,key,a comment, with commas",
        "$SCHEDULE:BUILDHLD,20270301,Close",
        "$NOTIFY:EMAIL,a@example.com;b@example.com,,,Subject,Text",
        "$NOTIFY:LOG,W,7,text",
        "$PROPERTY:SET,name,[[x]]",
    ]
    fuzz(read, samples)


def test_tokens():
    scope = job_scope()

    def read(text):
        expansion, problem = expand(text, scope), token_problem(text)
        assert all(token in text for token in expansion.unresolved)
        if problem is not None:
            assert expansion.unresolved or "inside a token" in problem
            raise Refused("invalid", problem)

    samples = [
        "[[$SCHEDULE DATE(+1d,%Y%m%d)]]",
        "[[$DATE(-3wd)]] [[$NOW(+9999m,%s)]] [[$DATE(-9999eom,%G-%V)]]",
        "[[$JOB STARTTIME(2w,%H:%M %Z)]]",
        "[[$JOB NAME]]/[[REGION]]/[[Password]]/[[$EVENT FILE]]",
    ]
    fuzz(read, samples)


def test_dates():
    samples = ["2027-03-01", "20270301", "next", "2027-03-01T23:30:00+14:00", "0001-01-01 00:00Z", "9999-12-31T23:59Z"]
    fuzz(lambda text: resolve_date(text, Definitions(timezone="Asia/Tokyo"), date.max), samples)


def test_durations():
    def read(text):
        duration = parse_duration(text)
        assert parse_duration(format_duration(duration)) == duration

    fuzz(read, ["500ms", "1h30m", "2.5 days", "PT90S", "P1DT2H", "0", "36525d"], ValueError)


def test_exit_descriptions():
    def read(text):
        if not compare(text, Comparison(operator="Range", value="5", end="20")):
            raise Refused("invalid", "out of range")

    fuzz(read, ["12", " +7 ", "12\x1e", "\x1c\x85 9\u2003"])


def test_commands_as_json():
    def read(text):
        for each in admission.parse_many(text.encode(), Limits()):
            if isinstance(each, Refused):
                raise each
            assert admission.copy_of(each, Limits()) == each

    samples = [
        '[{"type": "event.raise", "event": "A", "key": "k", "data": {"n": [1, 2.5, "\\u00e9"]}}]',
        '[{"type": "job.submit", "job": "J", "at": "2027-03-01T09:00:00Z", "parameters": {"P": 1}}]',
        '[{"type": "job.kill", "job": 12}, {"type": "message", "text": "x", "level": "info"}]',
    ]
    fuzz(read, samples)


def a_few_commits():
    simulation, commits = Simulation(datetime(2027, 3, 1, tzinfo=UTC)), []
    for text in ("one", "two\né", "three"):
        simulation.do(Message(text))
        head = commits[-1].head if commits else Head()
        commits += seal(simulation.log[head.position :], head)
    return commits


async def test_cursors():
    log, outcomes = FaultyLog(faults := Faults(Random(0))), Counter()
    log.commits, faults.rate = a_few_commits(), 0
    for text in mangled([f"1a2b3c4d.{commit.hash[:12]}.{commit.last}" for commit in log.commits]):
        try:
            assert 0 <= await position_of(log, text) <= log.position
            outcomes["read"] += 1
        except Refused as refusal:
            outcomes[refusal.reason] += 1
    assert outcomes.keys() == {"read", "invalid", "conflict"}


async def test_exports():
    async def in_chunks(data, size):
        for start in range(0, len(data), size):
            yield data[start : start + size]

    commits, random, outcomes = a_few_commits(), Random(0), Counter()
    for text in mangled([exported(commits).decode()], 1_500):
        data = text.encode(random.choice(("utf-8", "utf-8", "utf-8", "latin-1")), "replace")
        result = await verify(pages_in(in_chunks(data, random.choice((50, 10_000)))), [commits[-1].head])
        outcomes[result.ok] += 1
        if result.ok:
            assert [commit async for page in pages_in(in_chunks(data, 99)) for commit in page] == commits
    assert outcomes[True] and outcomes[False]
