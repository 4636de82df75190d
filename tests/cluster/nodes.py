"""What the tests of several nodes share."""

import asyncio
import inspect


async def sql(url, statement):
    from latchlog.adapters.stores.postgres_connections import Address

    connection = await Address(url).connect()
    try:
        return [tuple(row) for row in await connection.fetch(statement)]
    finally:
        await connection.close()


async def until(condition):
    """Waits for the condition's first true value, and gives it."""
    async with asyncio.timeout(90):
        while True:
            value = condition()
            if value := await value if inspect.isawaitable(value) else value:
                return value
            await asyncio.sleep(0.02)
