"""How a long-running command is told to stop."""

import asyncio
import os
import signal


def stop_on_signal() -> asyncio.Event:
    """An event that TERM or INT sets. A second signal ends the process at once, which loses nothing acknowledged."""
    stop = asyncio.Event()

    def on_signal(number: int) -> None:
        if stop.is_set():
            os._exit(128 + number)
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
    return stop
