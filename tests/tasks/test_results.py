"""What a task gives as its result, from a file or a function."""

import pytest

from latchlog.adapters.tasks.results import RESULT_BYTES, read_result
from latchlog.engine.model.definitions import Task
from tests.tasks.harness import PASSWORD, SECRET

CLEAN = {"rows": "42", "account": ["Zoë", "a=b"]}
MODULE = """
import datetime
def counts(task): return {"rows": 3, "day": datetime.date(2027, 3, 1), "key": [task.env["KEY"]]}
def large(): return {"text": "x" * 70_000}
def odd(): return {"thing": object()}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "rows=42\naccount=Zoë\naccount=a=b",
        "rows=42\r\naccount=Zoë\r\naccount=a=b\r\n\r\n",
        "# totals\r  rows = 42 \rexport account=\"Zoë\"\raccount='a=b'\r",
        '\r\n {"rows": "42",\r\n"account": ["Zoë", "a=b"]}\r\n',
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(text, encoding):
    assert read_result(text.encode(encoding), ()) == (CLEAN, None)


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (b"rows=1\n42\n", "line 2 is not NAME=value"),
        (b"name=Zo\xeb\n", "not UTF-8"),
        (b'{"rows": 1', "begins as JSON"),
        (b'{"a": 1}\n{"a": 2}\n', "begins as JSON"),
        (b'{"a": 1, "a": 2}', "same name twice"),
        (b'{"a": NaN}', "NaN"),
        (b'{"a": 99999999999999999999}', "too large"),
        (b'{"a": "\\ud800"}', "surrogate"),
        (b"[" * 40 + b"]" * 40, "nested"),
        (b"[" * 60_000, "nested"),
        (b"a=" + b"x" * RESULT_BYTES, "over the limit of 65,536 bytes"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_kept_whole_is_an_error(raw, cause):
    value, error = read_result(raw, ())
    assert value is None and cause in error


def test_secrets_are_masked_however_the_json_spells_them():
    raw = b'{"pin": 73519046, "k": "x\\u0073ecret-word", "secret-word": 1}'
    assert read_result(raw, (b"73519046", b"secret-word")).value == {"pin": "***", "k": "x***", "***": 1}


async def test_a_command_writes_its_result_and_the_file_is_removed(site, runner):
    launch = site.launch('echo "key=$KEY" > "$LATCHLOG_RESULT_FILE"', env={"KEY": (SECRET,)})
    ended = await site.run(runner, launch)
    assert (ended.result, ended.error) == ({"key": "***"}, None)
    assert PASSWORD.encode() not in site.spool_bytes()


async def test_a_link_in_place_of_the_file_is_an_error(site, runner):
    ended = await site.run(runner, site.launch('echo a=1 > real; ln -s "$PWD/real" "$LATCHLOG_RESULT_FILE"'))
    assert ended.result is None and "not a plain file" in ended.error


@pytest.mark.parametrize("inline", [False, True])
async def test_a_function_returns_its_result(site, runner, inline):
    module = f"giving_{inline}"
    (site.directory / f"{module}.py").write_text(MODULE)
    names = "counts", "large", "odd"
    launches = [site.launch(Task(python=f"{module}:{name}", inline=inline), env={"KEY": (SECRET,)}) for name in names]
    counts, large, odd = [await site.run(runner, launch) for launch in launches]
    assert counts.result == {"rows": 3, "day": "2027-03-01", "key": ["***"]}
    assert large.result is None and "over the limit" in large.error
    assert (odd.result, odd.exit_code) == (None, 0) and "its result can't be used" in odd.error
    assert "can't be written as JSON" in odd.description


@pytest.mark.parametrize("room", [0, 4])
async def test_a_result_that_cannot_be_written_is_no_bad_exit(site, runner, room):
    (site.directory / "cramped.py").write_text(
        "from resource import RLIMIT_FSIZE, setrlimit\n"
        f"def main():\n setrlimit(RLIMIT_FSIZE, ({room}, {room}))\n return dict(rows=3)"
    )
    ended = await site.run(runner, site.launch(Task(python="cramped:main")))
    assert (ended.exit_code, ended.result) == (0, None)
    assert ended.error == "its result could not be stored: File too large"
