"""The triggers, commands and expressions that imported definitions are made of."""

from collections.abc import Iterable

from latchlog.adapters.importers.draft import Plain

# In a running box, a job is ACTIVATED, then WAITING at its gate if it has one, and STARTING once that opens.
UNSTARTED = ("ACTIVATED", "WAITING", "STARTING")


def status_is(job: str, *statuses: str) -> str:
    """An expression that holds if the job's kept status is one of those."""
    kept = f"properties['{job}.status']"
    return f"{kept} == '{statuses[0]}'" if len(statuses) == 1 else f"{kept} in {list(statuses)}"


def set_status(job: str, status: str) -> str:
    return f"$PROPERTY:SET,{job}.status,{status}"


def submit(job: str) -> Plain:
    return act("submit", job)


def act(action: str, job: str) -> Plain:
    return {"type": f"job.{action}", "job": job}


def on(status: str, commands: Iterable[str | Plain]) -> list[Plain]:
    """Triggers that fire as their job reaches a status."""
    return [{"status": status, "command": command} for command in commands]


def when(expression: str, commands: Iterable[str | Plain]) -> list[Plain]:
    """Triggers that test an expression as their job ends."""
    return [{"expression": expression, "command": command} for command in commands]


def when_dropped(job: str) -> list[Plain]:
    """Triggers that note that a job will not start after all."""
    return [{"status": status, "command": set_status(job, "INACTIVE")} for status in ("Cancelled", "Skipped")]
