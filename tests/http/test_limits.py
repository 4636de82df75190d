"""Each limit is refused with a problem document, by a server that has little memory to spare."""

import json
import resource
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.http.helpers import do, finished_job, logged, new_token, peak_memory_mb, raw_request
from tests.http.served import DEFINITIONS
from tests.program import PROGRAM
from tests.server import Server
from tests.waiting import eventually

MB = 2**20
CAP_MB = 350
RAISE = b'{"type":"event.raise","event":"Bulk"'
GIGABYTE_LINE = r"""  Flood: {run: "head -c 1073741824 /dev/zero | LC_ALL=C tr '\\0' '\\377'"}"""


def cap_memory():
    # Threads' stacks count towards the cap though they are barely used, so the peak is checked as well.
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (2 * CAP_MB * MB, 2 * CAP_MB * MB))


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    home, options = tmp_path_factory.mktemp("capped") / "home", ["--max-live-events", 3, "--max-output-bytes", 4]
    definitions = DEFINITIONS.replace("jobs:\n", f"jobs:\n{GIGABYTE_LINE}\n")
    with Server(home, definitions, *options, preexec_fn=cap_memory) as server:
        yield server
    assert "Traceback" not in server.output


@pytest.fixture
def http(capped):
    with capped.http() as client:
        yield client
        assert client.get("/healthz").status_code == 200 and peak_memory_mb(capped) < CAP_MB


def endless(megabytes):
    return (b" " * MB for _ in range(megabytes))


def array(item, count):
    return b"[" + (item + b",") * (count - 1) + item + b"]"


BODIES = {
    "streamed body": (lambda: endless(2 * CAP_MB), 413, "16,777,216"),
    "batch": (lambda: array(RAISE + b"}", 10_001), 413, "10,000"),
    "batch of empty objects": (lambda: array(b"{}", 5 * MB), 413, "10,000"),
    "batch of numbers": (lambda: array(b"0", 7 * MB), 400, "object"),
    "data": (lambda: RAISE + b',"data":"' + b"x" * 2**16 + b'"}', 413, "65,536"),
    "data of small values": (lambda: RAISE + b',"data":' + array(b"[]", 5 * MB) + b"}", 413, "65,536"),
    "nested data": (lambda: RAISE + b',"data":' + b"[" * 66 + b"]" * 66 + b"}", 413, "64"),
    "bottomless data": (lambda: RAISE + b',"data":' + b"[" * 50_000, 400, "read"),
    "comment": (lambda: RAISE + b',"comment":"' + b"x" * 4097 + b'"}', 413, "4,096"),
    "name": (lambda: b'{"type":"property.set","value":"v","name":"' + b"x" * 257 + b'"}', 413, "256"),
    "request id": (lambda: RAISE + b',"request_id":"' + b"x" * 257 + b'"}', 400, "256"),
    "key": (lambda: RAISE + b',"key":"' + b"x" * 257 + b'"}', 413, "256"),
}


@pytest.mark.parametrize("case", BODIES)
def test_commands(http, case):
    body, status, named = BODIES[case]
    response = http.post("/v1/commands", content=body())
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert named in response.json()["detail"]


def test_one_swollen_command_in_a_batch_is_refused_alone(http):
    body = b"[" + RAISE + b',"data":' + array(b"[]", 5 * MB) + b'},{"type":"message","text":"fine"}]'
    first, second = http.post("/v1/commands", content=body).json()
    assert first["reason"] == "too_large" and "position" in second


def test_a_declared_size_is_refused_unread_and_logged(capped, http):
    token = new_token(capped, "producer", name="hog")
    head = f"POST /v1/commands HTTP/1.1\nAuthorization: Bearer {token}\nContent-Length: {10**12}\n\n"
    with raw_request(capped, head) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")
    assert [entry["reason"] for entry in eventually(lambda: logged(http, actor="hog"))] == ["too_large"]


def test_endless_headers_are_cut_off(capped, http):
    with raw_request(capped, "GET /healthz HTTP/1.1\nX: ") as connection, suppress(ConnectionError):
        for _ in range(CAP_MB):
            connection.sendall(b"x" * MB)
        pytest.fail("the server took them all")


def test_definitions(http):
    assert http.put("/v1/definitions", content=endless(33)).status_code == 413
    assert http.put("/v1/definitions", content=b'{"jobs":' + b"[" * MB).status_code == 400
    stored = http.get("/v1/definitions").json()
    stored["jobs"]["Pay.Both"]["wait"][0]["when"] = "true && " * 600 + "true"
    (problem,) = http.put("/v1/definitions", content=json.dumps(stored)).json()["problems"]
    assert "longer than the limit of 4,096 bytes" in problem["message"]


def test_live_events(http):
    assert [do(http, "event.raise", event="Bulk").status_code for _ in range(4)] == [200, 200, 200, 413]


def test_output(http):
    job = do(http, "job.submit", job="Hr.Echo").json()["id"]
    assert http.get(f"/v1/jobs/{job}/output?follow=true").content == b"sas\n"


def test_a_gigabyte_line_of_invalid_text_ends_well(http):
    """The keeper, which reads the line, is under the server's cap too."""
    assert http.get(f"/v1/jobs/{finished_job(http, 'Flood')}/output").content == b"\xff" * 4


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (lambda: "#" * 33 * MB, "32"),
        (lambda: "x-deep: " + "[" * MB, "nesting"),
        (lambda: "x-0: &a0 x\n" + "".join(f"x-{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50)), "alias"),
    ],
    ids=["size", "nesting", "aliases"],
)
def test_a_file_of_definitions(tmp_path, text, named):
    (tmp_path / "big.yaml").write_text(text())
    command = [*PROGRAM, "validate", "big.yaml"]
    ended = subprocess.run(command, cwd=tmp_path, preexec_fn=cap_memory, capture_output=True, text=True)
    assert ended.returncode == 1 and named in ended.stderr and "Traceback" not in ended.stderr
