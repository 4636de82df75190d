"""The store comes back without its last commits, as when an asynchronous replica is promoted."""

import pytest

from latchlog import LatchlogError
from tests.cluster.nodes import DEFINITIONS, depose
from tests.engines import alerts, status_becomes
from tests.postgres import sql
from tests.waiting import until


async def cut_back(url, position):
    async with depose(url):
        await sql(
            url,
            f"""DO $$ BEGIN
                ALTER TABLE commits DISABLE TRIGGER commits_never_change;
                DELETE FROM commits WHERE last > {position};
                UPDATE head SET position = {position};
                ALTER TABLE commits ENABLE TRIGGER commits_never_change;
            END $$""",
        )


async def restored_leader(*engines):
    leader = await until(
        lambda: next((e for e in engines if e._node.runtime.leads and e._node.runtime.state.paused), None)
    )
    assert len(await alerts(leader, "restored")) == 1
    return leader


async def restorations(engine):
    return [entry async for entry in engine.entries(types=["log.restored"])]


async def test_a_job_that_ran_in_the_lost_commits_does_not_run_again(nodes):
    first, second = await nodes.start("a"), await nodes.start("b")
    await first.execute({"type": "queue.hold", "queue": "default"})
    job = await first.submit("Hold")
    kept, incarnation = (await first.status()).position, first._node.runtime.state.incarnation
    await first.execute({"type": "queue.release", "queue": "default"})
    await status_becomes(second, job, "Running")
    await cut_back(nodes.url, kept)
    leader = await restored_leader(first, second)
    await leader.execute({"type": "queue.release", "queue": "default"})
    assert (await leader.job(job)).status == "Queued"
    assert leader._node.runtime.state.incarnation != incarnation
    assert [entry.position for entry in await restorations(leader)] == [kept + 1]


async def test_the_end_of_a_lost_task_is_not_taken_for_that_of_a_new_job(nodes):
    gated = "{run: 'until [ -e $GATE ] || [ -e go ]; do sleep 0.05; done; touch $GATE.over', parameters: {GATE: null}}"
    nodes.definitions.write_text(f"{DEFINITIONS}  Gated: {gated}\n")
    engine, tick = await nodes.start("a"), {"type": "event.raise", "event": "Tick"}
    kept = (await engine.status()).position
    await engine.execute_many([tick] * 50)
    await status_becomes(engine, job := await engine.submit("Gated", {"GATE": "lost"}), "Running")
    await cut_back(nodes.url, kept)
    await restored_leader(engine)
    await engine.execute({"type": "engine.resume"})
    await engine.execute_many([tick] * (job - 2 - (await engine.status()).position))
    assert await engine.submit("Gated", {"GATE": "new"}) == job
    await status_becomes(engine, job, "Running")
    (nodes.folder / "lost").touch()
    await until((nodes.folder / "lost.over").exists)
    await engine.wait(await engine.submit("Nothing"))
    assert (await engine.job(job)).status == "Running"


async def test_a_node_that_was_stopped_meanwhile_replaces_a_leader_that_knows_of_no_loss(nodes):
    first = await nodes.start("a")
    kept = (await first.status()).position
    await first.wait(await first.submit("Nothing"))
    await nodes.stop("a")
    await cut_back(nodes.url, kept)
    unaware = await nodes.start("b")
    await until(lambda: unaware._node.runtime.leads)
    await unaware.execute_many([{"type": "event.raise", "event": "Tick"}] * 100)
    leader = await restored_leader(await nodes.start("a"))
    await leader.execute({"type": "engine.resume"})
    await nodes.stop("a")
    again = await nodes.start("a")
    assert len(await restorations(again)) == 1
    assert not (await again.status()).paused


async def test_no_node_begins_afresh_on_an_emptied_schema(nodes):
    engine = await nodes.start("a")
    await sql(nodes.url, "CREATE TABLE kept AS TABLE commits")
    await cut_back(nodes.url, 0)
    await until(lambda: "has had a log" in engine._node.runtime.condition)
    await nodes.stop("a")
    with pytest.raises(LatchlogError, match=r"has had a log, but .* is empty"):
        await nodes.start("a")
    assert await sql(nodes.url, "SELECT count(*) FROM commits") == [(0,)]
    await sql(nodes.url, "INSERT INTO commits TABLE kept")

    ((schema,),) = await sql(nodes.url, "SELECT current_schema()")
    await sql(nodes.url, f"ALTER SCHEMA {schema} RENAME TO {schema}_gone")
    with pytest.raises(LatchlogError, match=r"has had a log, but .* is empty"):
        await nodes.start("a")
    # This would fail if the node had made the schema again.
    await sql(nodes.url, f"ALTER SCHEMA {schema}_gone RENAME TO {schema}")
