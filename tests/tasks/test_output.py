import os
import sys
from datetime import UTC, datetime, timedelta

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latchlog.adapters.tasks.masking.masker import Masker
from latchlog.adapters.tasks.spool.capture import Capture
from latchlog.adapters.tasks.spool.layout import output_path
from latchlog.adapters.tasks.spool.pruning import prune_output
from latchlog.engine.model.limits import Limits
from tests.tasks.harness import PASSWORD, SECRET, UNTIL_GO
from tests.waiting import until


def texts(**sizes):
    return st.text("abc", **sizes).map(str.encode)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(texts(min_size=1, max_size=5), max_size=3), st.lists(texts(max_size=6), max_size=8))
def test_masking_hides_exactly_the_secrets_wherever_writes_are_cut(secrets, chunks):
    whole = b"".join(chunks)
    masker = Masker(secrets)
    masked = b"".join(map(masker.feed, chunks)) + masker.feed(b"", last=True)
    hidden = {
        start + offset
        for secret in secrets
        for start in range(len(whole))
        if whole.startswith(secret, start)
        for offset in range(len(secret))
    }
    assert masked == Masker(secrets).feed(whole, last=True)
    assert masked.replace(b"*", b"") == bytes(byte for index, byte in enumerate(whole) if index not in hidden)


async def test_a_secret_printed_across_two_writes_reaches_neither_disk_nor_report(site, runner):
    script = f'printf "a %.6s" "$KEY"; {UNTIL_GO}; echo "${{KEY#??????}} z" >&2'
    launch = site.launch(script, env={"KEY": (SECRET,)})
    runner.launch(launch)
    await until(lambda: site.output(launch) == b"a ")
    assert PASSWORD.encode() not in site.spool_bytes()
    site.go()
    await site.ended(launch)
    assert site.output(launch) == b"a *** z\n"
    assert PASSWORD.encode() not in site.spool_bytes() + repr(site.reports).encode()


@pytest.mark.parametrize("size", [999, 1000, 1001, 50_000])
def test_only_the_middle_of_output_past_the_limit_is_dropped(tmp_path, size):
    written = b"".join(b"%09d\n" % number for number in range(5000))[:size]
    capture = Capture(tmp_path / "output", 1000, ())
    for start in range(0, size, 77):
        capture.write(written[start : start + 77])
    output = capture.close()
    stored = (tmp_path / "output").read_bytes()
    assert output.size == len(stored) <= 1000
    if size <= 1000:
        assert (stored, output.dropped) == (written, 0)
    else:
        gap = b"\n[latchlog: %d bytes dropped]\n" % output.dropped
        assert stored == written[:500] + gap + written[500 + output.dropped :]


def test_output_that_cannot_be_stored_counts_as_dropped(tmp_path):
    capture = Capture(tmp_path / "missing" / "output", 1000, ())
    capture.write(b"x" * 700)
    output = capture.close()
    assert (output.size, output.dropped) == (0, 700)


async def test_a_gigabyte_line_of_invalid_text_takes_bounded_memory(site):
    script = r"import sys; [sys.stdout.buffer.write(b'\xff' * 2**20) for _ in range(1024)]"
    launch = site.launch(f'"{sys.executable}" -c "{script}"; echo $PPID > keeper; {UNTIL_GO}')
    async with site.runner(Limits(output_bytes=2**22)) as runner:
        runner.launch(launch)
        assert psutil.Process(await site.pid_in("keeper")).memory_info().rss < 100 * 2**20
        site.go()
        ended = await site.ended(launch)
    assert ended.exit_code == 0
    assert ended.output.size <= 2**22
    assert site.output(launch).count(b"\xff") + ended.output.dropped == 2**30


async def test_pruning_spares_recent_output_and_open_tasks(site, runner):
    old, recent, running, unrecorded = map(site.launch, ["echo a", "echo b", f"echo c; {UNTIL_GO}", "echo d"])
    await site.run(runner, old)
    await site.run(runner, recent)
    runner.launch(running)
    site.durable = False
    await site.run(runner, unrecorded)
    await until(lambda: site.output(running))
    for launch in (old, running, unrecorded):
        os.utime(output_path(site.spool, launch.tasks[0].id), (0, 0))
    prune_output(site.spool, datetime.now(UTC) - timedelta(days=1))
    assert list(map(site.output, (old, recent, running, unrecorded))) == [b"", b"b\n", b"c\n", b"d\n"]


async def test_the_runner_prunes_by_itself(site):
    path = output_path(site.spool, "ancient")
    path.parent.mkdir(parents=True)
    path.touch()
    os.utime(path, (0, 0))
    async with site.runner():
        await until(lambda: not path.exists())


def test_a_folder_among_the_output_does_not_stop_pruning(tmp_path):
    (tmp_path / "output/lost+found").mkdir(parents=True)
    output_path(tmp_path, "old").write_text("x")
    prune_output(tmp_path, older_than=datetime.now(UTC) + timedelta(days=1))
    assert [path.name for path in (tmp_path / "output").iterdir()] == ["lost+found"]
