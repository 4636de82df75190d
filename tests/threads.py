import threading


def own_threads():
    """Leaves out pooled ones, which are an event loop's and may linger."""
    return {each for each in threading.enumerate() if not each.name.startswith(("AnyIO", "asyncio_"))}
