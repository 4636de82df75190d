"""How a long-running command is told to stop."""

import asyncio
import os
import signal


def stop_on_signal() -> asyncio.Event:
    """A second signal ends the process at once, which loses nothing that was acknowledged."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()

    def signalled(number: int) -> None:
        if stop.is_set():
            os._exit(128 + number)
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, signalled, number)
    return stop
