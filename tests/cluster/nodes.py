"""What the tests of several nodes share."""

from contextlib import asynccontextmanager

from tests.waiting import until

DEFINITIONS = """
events:
  Tick: {}
  Work: {}
  File: {files: [{directory: inbox, move_to: taken, settle: 100ms}]}
jobs:
  Nothing: {run: 'true'}
  Quick:
    run: echo $LATCHLOG_JOB_ID >> runs; sleep 0.05
    wait: [{event: Work, auto_submit: always, clears: true}]
  Hold:
    run: echo $LATCHLOG_JOB_ID >> runs; for _ in $(seq 3000); do [ -e go ] && exit 7; sleep 0.1; done
  Tell: {run: 'printf %s "$WORD" > told', env: {WORD: "[[Word]]"}}
"""


async def sql(url, statement):
    from latchlog.adapters.stores.postgres.connections import Address

    connection = await Address(url).connect()
    try:
        return [tuple(row) for row in await connection.fetch(statement)]
    finally:
        await connection.close()


@asynccontextmanager
async def depose(url):
    """Takes the lead from whichever node has it, and writes nothing."""
    from latchlog.adapters.stores.postgres.log import open_store

    async with open_store(url) as store:
        ((epoch,),) = await sql(url, "SELECT epoch FROM head")
        assert await store.claim(epoch, None)
        yield


async def status_becomes(engine, job, status):
    async def has_it():
        return (await engine.job(job)).status == status

    await until(has_it)


async def alerts(engine, kind):
    return [alert for alert in (await engine.status()).alerts if alert.kind == kind]
