"""PostgreSQL as it is deployed: with replicas, a pooler, TLS, and the URLs that providers hand out."""

import asyncio
import signal
from contextlib import closing
from datetime import timedelta

import pytest
from cryptography import x509

import latchlog
from latchlog.engine.model.errors import Unavailable
from tests.certificates import certificate
from tests.cluster.nodes import say
from tests.pgbouncer import running_pgbouncer
from tests.postgres import PASSWORD, USER, account_for, running_postgres, sql
from tests.server import Server
from tests.stores.helpers import fill, refusal_to_open
from tests.waiting import until


@pytest.fixture(scope="module")
def pooler(postgres):
    with running_pgbouncer(postgres) as url:
        yield url


@pytest.fixture(scope="module")
def own(postgres):
    """A server that tests may restart with other settings."""
    with running_postgres() as server:
        yield server


def restart(server, *settings):
    server.stop()
    server.start(*settings)


async def said(engine):
    return [entry.text async for entry in engine.entries(types=["message.*"])]


async def test_a_promoted_replica_is_found_while_the_first_host_is_frozen(own, tmp_path, monkeypatch):
    from latchlog.adapters.stores.postgres import connections

    # No connection may sit out the time that a statement is given.
    monkeypatch.setattr(connections, "STATEMENT_TIMEOUT_S", 3600)
    restart(own, "synchronous_standby_names=*")
    with running_postgres(replica_of=own) as replica:
        hosts = f"127.0.0.1:{own.port},127.0.0.1:{replica.port}"
        url = f"postgresql://{USER}:{PASSWORD}@{hosts}/postgres?connect_timeout=2"
        assert "it is a replica" in await refusal_to_open(tmp_path / "other", replica.dsn)
        async with latchlog.open(tmp_path / "home", store=url, takeover_after=timedelta(seconds=5)) as engine:
            await say(engine, "before")
            with own.frozen():
                replica.promote()
                await say(engine, "after")
                assert await said(engine) == ["before", "after"]
                assert not (await engine.status()).paused
                listed = f"host=127.0.0.1,127.0.0.1&port={own.port},{replica.port}&connect_timeout=2"
                assert await sql(f"postgresql://{USER}:{PASSWORD}@/postgres?{listed}", "SHOW port") == [
                    (str(replica.port),)
                ]


async def test_nodes_work_through_a_pooler_in_session_mode(postgres, pooler, tmp_path):
    url = f"{pooler}/session?schema=pooled"
    first = latchlog.open(tmp_path / "a", store=url)
    await say(await first.__aenter__(), "first")
    async with latchlog.open(tmp_path / "b", store=url) as second:
        await first.__aexit__(None, None, None)
        await say(second, "second")
        assert await said(second) == ["first", "second"]
    schemas = await sql(postgres.dsn, "SELECT schemaname FROM pg_tables WHERE tablename = 'commits'")
    assert ("pooled",) in schemas and ("public",) not in schemas


async def test_a_statement_that_is_given_up_sends_the_pooler_no_cancel_request(postgres, pooler):
    from latchlog.adapters.stores.postgres.connections import Address, Link

    running = "SELECT 1 FROM pg_stat_activity WHERE query = 'SELECT pg_sleep(3)' AND state = 'active'"
    with closing(Link(Address(f"{pooler}/session"))) as link:
        statement = asyncio.create_task(link.fetch("SELECT pg_sleep(3)"))
        await until(lambda: sql(postgres.dsn, running))
        statement.cancel()
        await asyncio.wait([statement])
        assert [tuple(row) for row in await link.fetch("SELECT 1")] == [(1,)]
    assert "cancel request" not in (postgres.folder / "pgbouncer.log").read_text()


async def test_a_pooler_in_transaction_mode_is_refused(pooler, tmp_path):
    assert "pool_mode = session" in await refusal_to_open(tmp_path, f"{pooler}/transaction?schema=shared_out")


async def test_a_password_that_a_pooler_refuses_is_not_waited_out(pooler):
    from latchlog.adapters.service.waiting import wait_for_database

    with pytest.raises(Unavailable, match="authentication failed"):
        await asyncio.wait_for(wait_for_database(f"{pooler}/session".replace(PASSWORD, "wrong"), asyncio.Event()), 60)


async def test_libpqs_usual_options_work(postgres_url):
    options = (
        "connect_timeout=10&keepalives=1&keepalives_idle=30&channel_binding=prefer&gssencmode=disable"
        "&application_name=batch&options=-c%20work_mem%3D7MB&lock_timeout=9s"
    )
    shown = "SELECT current_setting('application_name'), current_setting('work_mem'), current_setting('lock_timeout')"
    assert await sql(f"{postgres_url}&{options}", shown) == [("batch", "7MB", "9s")]


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("channel_binding=require", "write channel_binding=prefer"),
        ("connect_timeout=soon", "connect_timeout in the store's URL"),
        ("sslmode=verify-full", "add sslrootcert=FILE or sslrootcert=system"),
        ("sslmode=verify-full&sslrootcert=absent.pem", "sslrootcert in the store's URL names absent.pem"),
        ("sslmode=require&sslrootcert=system", "needs sslmode=verify-full"),
        ("sslmdoe=require", 'refuses: unrecognized configuration parameter "sslmdoe"'),
    ],
)
async def test_an_option_that_cannot_work_is_named(postgres_url, tmp_path, monkeypatch, option, cause):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cause in await refusal_to_open(tmp_path / "home", f"{postgres_url}&{option}")


async def test_the_systems_certificates_vouch_for_a_server(own, tmp_path, monkeypatch):
    _, chain, _, key = certificate(own.folder, x509.DNSName("localhost"))
    key.chmod(0o600)
    account_for(chain, key)
    restart(own, "ssl=on", f"ssl_cert_file={chain}", f"ssl_key_file={key}")
    by_address = f"{own.dsn}?sslrootcert=system"
    by_name = by_address.replace("127.0.0.1", "localhost")
    monkeypatch.setenv("SSL_CERT_FILE", str(chain))
    assert await sql(by_name, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()") == [(True,)]
    assert "certificate is not trusted" in await refusal_to_open(tmp_path / "home", by_address)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate(tmp_path, x509.DNSName("localhost"))[1]))
    assert "certificate is not trusted" in await refusal_to_open(tmp_path / "home", by_name)


async def test_an_idle_writer_outlasts_the_servers_idle_session_timeout(own, open_store):
    restart(own, "idle_session_timeout=1s")
    async with open_store(own.new_url()) as store:
        assert await store.claim_if_vacant()
        await asyncio.sleep(1.5)
        assert await fill(store, "a") == await store.read(0)


async def test_standbys_are_told_of_a_commit_by_another_connection_than_made_it(postgres_url, tmp_path):
    from latchlog.adapters.stores.postgres.connections import Address

    address, senders = Address(postgres_url), []
    writers = "SELECT pid FROM pg_locks WHERE classid = 'head'::regclass AND mode = 'ExclusiveLock' AND granted"
    async with (
        latchlog.open(tmp_path / "a", store=postgres_url) as leader,
        latchlog.open(tmp_path / "b", store=postgres_url),
    ):

        async def knows_the_standby():
            return len(await leader.nodes()) == 2

        await until(knows_the_standby)
        listener = await address.connect()
        await listener.add_listener(address.schema, lambda _, sender, *__: senders.append(sender))
        await say(leader, "news")
        await until(lambda: senders)
        assert await listener.fetchval(writers) not in (None, *senders)
        await listener.close()


async def test_serve_waits_for_its_database_and_outlives_a_hangup(own, tmp_path):
    own.stop()
    server = Server(tmp_path / "home", env={"LATCHLOG_STORE": own.new_url()})
    starting = asyncio.create_task(asyncio.to_thread(server.start))
    try:
        await until(lambda: starting.done() or (server.process and "Waiting for" in server.output))
        own.start()
        await starting
        server.process.send_signal(signal.SIGHUP)
        await until(lambda: "SIGHUP" in server.output or server.process.poll())
        assert server.stop() == 0
    finally:
        server.kill()
    assert PASSWORD not in server.output
    server.env["LATCHLOG_STORE"] = own.new_url().replace(PASSWORD, "wrong")
    with pytest.raises(RuntimeError, match="password authentication failed"):
        server.start()
    assert server.process.returncode == 1
