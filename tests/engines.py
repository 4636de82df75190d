"""Short ways to read from an engine or a client, and to wait for what it will show."""

from tests.waiting import until


async def status_becomes(engine, job, status):
    async def has_it():
        return (await engine.job(job)).status == status

    await until(has_it)


async def alerts(engine, kind):
    return [alert for alert in (await engine.status()).alerts if alert.kind == kind]


async def alerted(engine, kind):
    """Waits for an alert of this kind, and gives it."""
    return (await until(lambda: alerts(engine, kind)))[0]


async def logged(engine, *types, after=0):
    return [entry async for entry in engine.entries(after, types=types)]


async def output_of(engine, job):
    return b"".join([chunk async for chunk in engine.output(job)]).decode()


async def listed(iterator):
    return [each async for each in iterator]
