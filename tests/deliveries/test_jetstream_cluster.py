"""Streams with three replicas, on a real cluster."""

import asyncio
from contextlib import suppress

import pytest

from latchlog.engine.model.errors import InvalidDefinitions
from tests.deliveries.helpers import caught_up, orders, stream_when
from tests.deliveries.jetstream import inward, numbers_in, opened, outward, publish, stored, taken
from tests.ports import free_port
from tests.waiting import until


async def once_elected(server, request):
    """The answer to a request, which is repeated while the cluster has no leader for it."""
    from nats.errors import Error

    async def answer():
        with suppress(Error, TimeoutError):
            async with server.jetstream() as js:
                return await asyncio.wait_for(request(js), 2)

    return await until(answer)


async def add_stream(cluster, name, replicas=3):
    await once_elected(cluster[0], lambda js: js.add_stream(name=name, subjects=[f"{name}.*"], num_replicas=replicas))


def urls_of(cluster):
    return ",".join(server.url for server in cluster)


async def test_a_stream_that_is_shared_and_purged_goes_on_working_for_everyone(tmp_path, nats_cluster):
    await add_stream(nats_cluster, "shared")
    theirs = []

    async def publish_beside(js):
        while True:
            theirs.append((await js.publish("shared.theirs", b"{}")).seq)

    async with (
        nats_cluster[1].jetstream() as js,
        opened(tmp_path, outward(nats_cluster[0].url, subject="shared.ours")) as engine,
    ):
        other = asyncio.create_task(publish_beside(js))
        await engine.execute_many(orders(range(200)))
        await caught_up(engine)
        assert numbers_in(await stored(nats_cluster[2], "shared.ours")) == list(range(200))
        await js.purge_stream("shared")
        await engine.execute_many(orders(range(200, 400)))
        await caught_up(engine)
        assert theirs and not other.done()
        other.cancel()
        assert (await js.publish("shared.theirs", b"{}")).seq > 400
    assert numbers_in(await stored(nats_cluster[2], "shared.ours")) == list(range(200, 400))


async def test_a_stream_may_gain_replicas_while_entries_go_out(tmp_path, nats_cluster):
    await add_stream(nats_cluster, "grown", replicas=1)
    async with (
        nats_cluster[0].jetstream() as js,
        opened(tmp_path, outward(urls_of(nats_cluster), subject="grown.ours")) as engine,
    ):
        await engine.execute_many(orders(range(5)))
        await caught_up(engine)
        await js.update_stream(name="grown", subjects=["grown.*"], num_replicas=3)
        await once_elected(nats_cluster[0], lambda js: js.purge_stream("grown"))
        await engine.execute_many(orders(range(5, 50)))
        await caught_up(engine)
    assert numbers_in(await stored(nats_cluster[0], "grown.ours")) == list(range(5, 50))


async def test_both_directions_go_on_through_the_other_servers_when_one_is_lost(tmp_path, nats_cluster):
    await add_stream(nats_cluster, "log")
    await add_stream(nats_cluster, "raises")
    hosts = ",".join(f"127.0.0.1:{server.port}" for server in nats_cluster)
    async with nats_cluster[0].jetstream() as js:
        leader = (await js.stream_info("log")).cluster.leader
    lost, alive, _ = sorted(nats_cluster, key=lambda server: server.name != leader)
    async with opened(tmp_path, outward(urls_of(nats_cluster))) as engine:
        await engine.execute_many(orders(range(300)))
        await stream_when(engine, lambda view: view.lag < 300)
        lost.kill()
        await caught_up(engine)
    await once_elected(alive, lambda js: js.publish("raises.unread", b"{}"))
    await publish(alive, range(20))
    async with opened(tmp_path, inward(f"nats://{hosts}", "raises.shop"), home="reader") as engine:
        assert await taken(engine, 20) == list(range(20))
    assert numbers_in(await stored(alive)) == list(range(300))
    lost.start()


async def test_servers_that_are_down_are_passed_over(tmp_path, nats_server):
    down = ", ".join(f"nats://127.0.0.1:{free_port()}" for _ in range(5))
    async with opened(tmp_path, outward(f"{down}, {nats_server.url}")) as engine:
        await engine.execute_many(orders(range(3)))
        await caught_up(engine)
    assert numbers_in(await stored(nats_server)) == [0, 1, 2]


async def test_a_password_is_not_sent_to_a_server_without_tls(tmp_path, nats_server):
    nats_server.stop()
    nats_server.start("--user", "shop", "--pass", "tops3cret", "--trace")
    async with opened(tmp_path, outward(f"tls://shop:[[Password]]@127.0.0.1:{nats_server.port}")) as engine:
        await engine.execute({"type": "property.set", "name": "Password", "value": "tops3cret", "secret": True})
        await stream_when(engine, lambda view: "does not offer TLS" in (view.error or ""))
    assert "CONNECT" not in (nats_server.folder / "server.log").read_text()


@pytest.mark.parametrize(
    ("second", "problem"),
    [("nats://me:tops3cret@127.0.0.1:2", "literal password"), ("http://127.0.0.1:2", "starts with nats://")],
)
async def test_every_server_of_a_list_is_checked(tmp_path, second, problem):
    with pytest.raises(InvalidDefinitions, match=problem):
        await opened(tmp_path, outward(f"nats://127.0.0.1:1,{second}")).__aenter__()
