"""Tying commands to the jobs that they acted on. A command may name a job by its definition, so its entry can't say."""

from collections.abc import Iterable

from latchlog.engine.log.reading import CachingReader, entries_at
from latchlog.engine.model import entries as e
from latchlog.engine.ports import LogReader

MOST_STEPS_BACK = 24


async def command_behind(log: LogReader, entry: e.Entry) -> e.CommandAccepted | e.TriggerFired | None:
    """The command that an entry carries out, past the earlier entries of the same action."""
    cause = entry
    for _ in range(MOST_STEPS_BACK):
        if cause.cause is None:
            break
        (cause,) = await entries_at(log, [cause.cause])
        if isinstance(cause, e.CommandAccepted | e.TriggerFired):
            return cause
    return None


async def commands_among(log: LogReader, positions: Iterable[int]) -> set[int]:
    """The positions of the commands from outside that the entries at those positions carry out."""
    log = CachingReader(log)
    found = set()
    for entry in await entries_at(log, positions):
        command = None if entry.actor == e.ENGINE else await command_behind(log, entry)
        if isinstance(command, e.CommandAccepted) and command.actor == entry.actor:
            found.add(command.position)
    return found


def gives_id(entry: e.Entry, job: int) -> bool:
    """Whether the entry is a command, accepted or refused, that names the job by its id."""
    command = entry.command if isinstance(entry, e.CommandAccepted | e.CommandRefused) else None
    return getattr(command, "job", None) in (job, str(job))
