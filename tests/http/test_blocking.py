"""`latchlog.sync`, over an embedded engine and over a client."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import latchlog
from latchlog import LatchlogError, Refused, Status, Unavailable
from tests.threads import own_threads


@pytest.fixture(params=["open", "connect"])
def opening(request, tmp_path, definitions):
    if request.param == "open":
        return latchlog.sync.open(tmp_path / "home", definitions)
    server = request.getfixturevalue("server")
    return latchlog.sync.connect(server.url, server.token)


def test_calls_refusals_and_iterators(opening):
    threads = own_threads()
    with opening as engine:
        job = engine.wait(engine.submit("Pay.Echo"))
        assert job.status is Status.FINISHED_OK
        assert b"".join(engine.output(job.id)) == b"paid\n"
        with pytest.raises(Refused, match="did you mean"):
            engine.raise_event("Pay.Im")
        with pytest.raises(Refused, match="not a cursor"):
            next(engine.stream("nonsense"))
        with pytest.raises(TypeError):
            engine.raise_event()
        following = engine.entries(engine.status().position, follow=True, event="Hr.In")
        receipt = engine.raise_event("Hr.In")
        assert next(following).position == receipt.position
    with pytest.raises(Unavailable, match="closed"):
        engine.status()
    with pytest.raises(Unavailable):
        next(following)
    assert own_threads() <= threads


def test_many_threads_share_it(opening):
    with opening as engine, ThreadPoolExecutor(16) as pool:
        start = engine.status().position
        receipts = list(pool.map(lambda number: engine.raise_event("Bulk", data=number), range(300)))
        stored = {entry.position: entry.data for entry in engine.entries(start, event="Bulk")}
    assert stored == {receipt.position: number for number, receipt in enumerate(receipts)}


def test_closing_ends_another_threads_wait(opening):
    with ThreadPoolExecutor(1) as pool:
        with opening as engine:
            waiting = pool.submit(engine.wait, engine.submit("Nothing", hold=True))
            engine.status()
        with pytest.raises(Unavailable):
            waiting.result()


def test_a_method_added_later_is_covered(opening, monkeypatch):
    async def doubled(self, number):
        return 2 * number

    monkeypatch.setattr("latchlog.adapters.protocol.reads.Reads.doubled", doubled, raising=False)
    with opening as engine:
        assert engine.doubled(number=4) == 8


def test_a_forked_child_is_told_to_connect_for_itself(opening, monkeypatch):
    with opening as engine, monkeypatch.context() as patch:
        patch.setattr(os, "getpid", lambda: 0)
        with pytest.raises(LatchlogError, match="forked"):
            engine.status()


def test_a_failure_to_open_is_raised_as_it_is(tmp_path, definitions):
    with (
        latchlog.sync.open(tmp_path / "home", definitions),
        pytest.raises(LatchlogError, match="home"),
        latchlog.sync.open(tmp_path / "home"),
    ):
        pass


PROGRAM = """
import signal, sys, latchlog.sync
signal.signal(signal.SIGINT, signal.default_int_handler)
with latchlog.sync.open(sys.argv[1], sys.argv[2]) as engine:
    held = engine.submit("Nothing", hold=True)
    try:
        print("waiting", flush=True)
        engine.wait(held)
    except KeyboardInterrupt:
        print(engine.job(held).status.value, flush=True)
    for entry in engine.entries(follow=True):
        pass
"""


def test_ctrl_c_ends_a_call_and_then_stops_the_engine_cleanly(tmp_path, definitions):
    command = [sys.executable, "-c", PROGRAM, tmp_path / "home", definitions]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        for line in ("waiting\n", "Held\n"):
            assert process.stdout.readline() == line
            process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith("KeyboardInterrupt\n")
    with latchlog.sync.open(tmp_path / "home") as engine:
        assert len(list(engine.entries(types=["engine.stopped"]))) == 1
