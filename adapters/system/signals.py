"""How a long-running command is told to stop."""

import asyncio
import logging
import os
import signal


def stop_on_signal() -> asyncio.Event:
    """An event that TERM or INT sets. A second signal ends the process at once, which loses nothing acknowledged.

    HUP stops nothing. Tools send it to ask for a reload, and systemd would take a death by it for a clean exit."""
    stop = asyncio.Event()

    def on_signal(number: int) -> None:
        if stop.is_set():
            os._exit(128 + number)
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
    # A handler, since tasks would inherit a signal that is ignored.
    notice = "SIGHUP changes nothing; use `latchlog apply` for new definitions, or restart for new options"
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, logging.getLogger("latchlog").warning, notice)
    return stop
