"""The last lines of a job's output, added to a notification as it is sent so that they never enter the log.

They come from the spool, where secrets are masked already and where an agent's output is copied before its task ends.
"""

import os
from pathlib import Path

from msgspec.structs import replace

from latchlog.adapters.tasks.spool.layout import output_path
from latchlog.engine.model.entries import NotificationRequested
from latchlog.engine.model.records import OutputTail

MOST_BYTES = 64_000
# Control characters, but for tab and line feed, mean nothing in a message.
_UNPRINTABLE = dict.fromkeys({*range(0x20), *range(0x7F, 0xA0)} - {ord("\t"), ord("\n")})


def with_output(notification: NotificationRequested, spool: Path) -> NotificationRequested:
    sections = [f"Last lines of {tail.task}:\n{_last_lines(tail, spool)}" for tail in notification.output]
    return replace(notification, text="\n\n".join([notification.text, *sections]))


def _last_lines(tail: OutputTail, spool: Path) -> str:
    try:
        with output_path(spool, tail.id).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - MOST_BYTES))
            lines = file.read(MOST_BYTES).decode(errors="replace").splitlines()
    except FileNotFoundError:
        return "(it printed nothing, or its output is not kept on this node)"
    except OSError as error:
        return f"(its output cannot be read: {error.strerror})"
    return "\n".join(lines[-tail.lines :]).translate(_UNPRINTABLE)
