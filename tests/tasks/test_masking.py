import base64
import html
import json
import random
import shlex
import subprocess
import textwrap
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import latchlog
from latchlog.adapters.tasks.masking.masker import Masker, secret_bytes
from latchlog.engine.model.definitions import AppCode, Task
from tests.tasks.harness import PASSWORD, SECRET, Vault
from tests.waiting import until

BODY = base64.b64encode(random.Random(1).randbytes(602)).decode()
KEY = "\n".join(["-----BEGIN TEST KEY-----", *textwrap.wrap(BODY, 64), "-----END TEST KEY-----\n"])
AWKWARD = "Zq7'xW \"k9\\Jv/+é<Tm4&=Rb2?$Yh"


def through(command):
    return lambda text: subprocess.check_output(["bash", "-c", command, "-", text]).decode()


PRINTERS = {
    "repr": repr,
    "repr of repr": lambda text: repr(repr([text])),
    "bytes": lambda text: repr(text.encode()),
    "json": json.dumps,
    "json in json": lambda text: json.dumps(json.dumps(text, ensure_ascii=False).replace("/", "\\/")),
    "shlex": shlex.quote,
    "csv": lambda text: text.replace('"', '""'),
    "html": html.escape,
    "percent": lambda text: quote(text, safe=""),
    "path": quote,
    "form": quote_plus,
    "hex": lambda text: text.encode().hex(),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "wrapped": lambda text: textwrap.fill(text, 11, subsequent_indent="    "),
    "url-safe": lambda text: base64.urlsafe_b64encode(text.encode()).decode(),
    "unquoted": through("set -f; echo $1"),
    "xtrace": through('exec 2>&1; set -x; : "$1"'),
    "base64": through('echo "$1" | base64'),
    "basic, 1": through('printf "bob:%s" "$1" | base64'),
    "basic, 2": through('printf "anna:%s" "$1" | base64'),
}


def masked(secrets, text, chunk_bytes=2**20):
    masker = Masker(secret_bytes(secrets))
    data = text.encode()
    pieces = [masker.feed(data[start : start + chunk_bytes]) for start in range(0, len(data), chunk_bytes)]
    return (b"".join(pieces) + masker.feed(b"", last=True)).decode()


@pytest.mark.parametrize("secret", [KEY, AWKWARD], ids=["key", "password"])
@pytest.mark.parametrize("form", PRINTERS)
def test_a_secret_is_masked_as_programs_print_it(secret, form):
    printed = PRINTERS[form](secret)
    for chunk_bytes in (7, 2**20):
        shown = masked([secret], f"<<{printed}>>", chunk_bytes)
        assert shown.startswith("<<") and shown.endswith(">>")
        # What may remain is the program's own: quotes, a user's name, an encoded line end.
        assert sum(map(str.isalnum, shown)) <= 9, shown


def test_parts_of_a_secret_are_masked_alone():
    line = KEY.splitlines()[3]
    assert masked([KEY], f"4: {line}\n") == "4: ***\n"
    assert masked([json.dumps({"private_key": KEY})], f"4: {line}\n") == "4: ***\n"
    assert masked(["postgres://app:p%40ssw0rd@db/x"], "bad password p@ssw0rd") == "bad password ***"


def test_ordinary_output_is_left_alone_and_shown_at_once():
    masker = Masker(secret_bytes([KEY, PASSWORD, "1234", '{\n"a": "bcdefg"\n}']))
    for line in (b"1\n2\n3\n4\n", b"{ }\n", b"loaded 12 rows\n", b"-- done --\n"):
        assert masker.feed(line) == line


def test_endless_blank_lines_are_not_held_back():
    masker = Masker(secret_bytes([PASSWORD]))
    written = [PASSWORD[:6].encode(), *[b"\n" * 2**15] * 4]
    assert b"".join(map(masker.feed, written)) == b"".join(written)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 59), st.integers(0, 20), st.integers(1, 40))
def test_one_of_many_secrets_is_found_wherever_it_lies(number, offset, chunk_bytes):
    secrets = [random.Random(seed).randbytes(30).hex()[: 4 + seed // 2] for seed in range(60)]
    assert masked(secrets, f"{'.' * offset}{secrets[number]}.", chunk_bytes) == f"{'.' * offset}***."


@pytest.mark.parametrize("inline", ["false", "true"])
async def test_a_key_in_a_failed_subprocess_reaches_neither_log_nor_output(tmp_path, inline):
    (tmp_path / "signing.py").write_text(
        "import subprocess\ndef sign(task):\n  subprocess.run(['false', task.env['KEY']], check=True)"
    )
    (tmp_path / "jobs.yaml").write_text(
        f"jobs: {{Sign: {{python: 'signing:sign', inline: {inline}, env: {{KEY: '[[Key]]'}}}}}}"
    )
    async with latchlog.open(tmp_path / "home", tmp_path / "jobs.yaml") as engine:
        await engine.execute({"type": "property.set", "name": "Key", "value": KEY, "secret": True})
        job = await engine.wait(await engine.submit("Sign"))
    assert job.description.startswith("Command '['false', '***")
    stored = b"".join(path.read_bytes() for path in (tmp_path / "home").rglob("*") if path.is_file())
    assert b"CalledProcessError" in stored
    assert not any(line.encode() in stored for line in KEY.splitlines())


PRINTING = """
import asyncio, sys, time

def plain(task):
    print("one", task.env["KEY"])
    time.sleep(0.05)
    print("two", task.job_id, file=sys.stderr)
    sys.stdout.buffer.write(b"three\\n")

async def waiting(task):
    print("one", task.env["KEY"])
    await asyncio.sleep(0.05)
    print("two", task.job_id, file=sys.stderr)
    sys.stdout.buffer.write(b"three\\n")
"""


async def test_inline_tasks_print_to_their_own_masked_output(site, runner, capsys):
    (site.directory / "printing.py").write_text(PRINTING)
    tasks = [Task(python=f"printing:{name}", inline=True) for name in ("plain", "waiting") * 2]
    launches = [site.launch(task, env={"KEY": (SECRET,)}) for task in tasks]
    for launch in launches:
        runner.launch(launch)
    await until(lambda: site.output(launches[0]))
    print("the program's own")
    for launch in launches:
        ended = await site.ended(launch)
        assert site.output(launch) == b"one ***\ntwo %d\nthree\n" % launch.job
        assert ended.output.size == len(site.output(launch))
    assert capsys.readouterr() == ("the program's own\n", "")


@pytest.mark.parametrize("kind", ["command", "call"])
async def test_a_secret_that_was_just_set_is_masked_for_a_task_that_is_not_given_it(site, runner, monkeypatch, kind):
    (site.directory / "config").write_text("just-set-value")
    (site.directory / "shop.py").write_text(
        "import latchlog\napp = latchlog.App()\n@app.job\ndef show(): print(open('config').read(), end='')"
    )
    call = Task(python="shop:show", app=AppCode(path=str(site.directory), version="1"))
    runner.launch(earlier := site.launch("true"))
    monkeypatch.setattr(Vault, "values", lambda _: [PASSWORD, "just-set-value"])
    await site.run(runner, launch := site.launch(call if kind == "call" else "cat config"))
    await site.ended(earlier)
    assert site.output(launch) == b"***"
