"""Readers that drop, stall and crash."""

import asyncio
import json
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import psutil

from latchlog.adapters.http.routes.log import LEAST_SILENCE_S
from tests.checkout import CHECKOUT
from tests.http.helpers import do, finished_job, frames, logged, metrics, new_token, raise_many, raw_request
from tests.waiting import eventually

CONSUMER = CHECKOUT / "examples/warehouse/consumer.py"


def test_a_reader_that_drops_as_it_catches_up_has_the_whole_log(server):
    def write():
        with server.http() as http:
            for _ in range(60):
                raise_many(http, 37)
            do(http, "message", text="the end")

    copy, headers = [], {}
    with server.http() as http, ThreadPoolExecutor() as pool:
        raise_many(http, 3_000)
        writing, drops = pool.submit(write), 0
        while not copy or copy[-1].get("text") != "the end":
            with http.stream("GET", "/v1/log/stream", headers=headers) as response:
                # It drops at the marker, or one or two events after it.
                left, drops = None, drops + 1
                for frame in frames(response):
                    headers["Last-Event-ID"] = frame["id"]
                    if "event" not in frame:
                        copy.append(json.loads(frame["data"]))
                    left = drops % 3 if frame.get("event") == "caught-up" else left and left - 1
                    if left == 0 or copy[-1].get("text") == "the end":
                        break
        writing.result()
        assert copy == logged(http)
        assert logged(http, after=10, limit=2_500) == copy[10:2_510]


def test_keep_alives_move_the_cursor_past_what_a_filter_drops(server):
    with server.http() as http, http.stream("GET", "/v1/log/stream?type=alert.raised") as response:
        events = frames(response)
        next(frame for frame in events if frame["event"] == "caught-up")
        time.sleep(LEAST_SILENCE_S)
        position = do(http, "event.raise", event="Bulk").json()["position"]
        frame = next(frame for frame in events if json.loads(frame["data"])["position"] == position)
        assert frame["event"] == "keep-alive"
        resumed = http.get("/v1/log/stream?follow=false&after=1", headers={"Last-Event-ID": frame["id"]})
        assert [each["event"] for each in frames(resumed)] == ["caught-up"]


def test_stalled_readers_cost_little_and_catch_up(own_server):
    head = f"GET /v1/log/stream HTTP/1.1\nAuthorization: Bearer {new_token(own_server, 'auditor', name='slow')}\n\n"
    process = psutil.Process(own_server.process.pid)
    with own_server.http() as http, ExitStack() as stack:
        stalled = stack.enter_context(http.stream("GET", "/v1/log/stream"))
        raise_many(http, 50_000)
        before = process.memory_info().rss
        for _ in range(30):
            stack.enter_context(raw_request(own_server, head))
        raise_many(http, 50_000)
        finished_job(http, "Pay.Echo")
        scraped = metrics(http)
        assert scraped["latchlog_open_streams",] == 31 and scraped["latchlog_consumer_lag_entries", "slow"] > 50_000
        # Each has 16 MB still to read.
        assert process.memory_info().rss - before < 120 * 2**20
        end, positions = int(scraped["latchlog_log_position",]), []
        for frame in frames(stalled):
            if "event" not in frame:
                positions.append(int(frame["data"].split(",")[1].removeprefix('"position":')))
                if positions[-1] == end:
                    break
        assert positions == list(range(1, end + 1))
        stack.close()
        eventually(lambda: metrics(http)["latchlog_open_streams",] == 0)


async def test_the_client_goes_on_through_a_crash(own_server, tmp_path):
    async with own_server.connect(retry_for=120) as client:
        job = await client.submit("Gated", {"GATE": str(tmp_path / "gate")})
        entries, output = client.entries(follow=True), client.output(job, follow=True)
        seen, waiting = [await anext(entries)], asyncio.create_task(client.wait(job))
        assert await anext(output) == b"before\n"
        own_server.kill()
        raising = asyncio.create_task(client.raise_event("Bulk"))
        await asyncio.to_thread(own_server.start)
        (tmp_path / "gate").touch()
        assert [chunk async for chunk in output] == [b"after\n"]
        assert (await waiting).status == "FinishedOk"
        receipt = await raising
        while seen[-1].position < receipt.position:
            seen.append(await anext(entries))
        await entries.aclose()
        assert seen == [entry async for entry in client.entries()][: receipt.position]


def test_the_warehouse_example_survives_crashes_on_both_sides(own_server, tmp_path):
    def rows():
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(tmp_path / "copy.db")) as copy:
            return [entry for (entry,) in copy.execute("SELECT entry FROM entries ORDER BY rowid")]
        return []

    env = own_server.env | {"LATCHLOG_URL": own_server.url, "LATCHLOG_TOKEN": new_token(own_server, "auditor")}
    with own_server.http() as http:
        for turn in range(3):
            copied = len(rows())
            raise_many(http, 10_000)
            consumer = subprocess.Popen([sys.executable, CONSUMER, tmp_path / "copy.db"], env=env)
            try:
                eventually(lambda: len(rows()) > copied)  # noqa: B023
                if turn == 2:
                    own_server.kill()
                    own_server.start()
                    raise_many(http, 10)
                    log = http.get("/v1/log").text.splitlines()
                    eventually(lambda: len(rows()) >= len(log))  # noqa: B023
            finally:
                consumer.kill()
                consumer.wait()
    assert rows() == log
