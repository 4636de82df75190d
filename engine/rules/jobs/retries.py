"""Whether a failed attempt is retried, and how long after."""

from datetime import timedelta

from latchlog.engine.model.definitions import Retries
from latchlog.engine.model.durations import LONGEST_DURATION
from latchlog.engine.model.records import Job

# The reason of a job that its `timeout` ended, and the word for that in `retries.on`.
TIMEOUT = "timeout"


def retry_delay(job: Job, reason: str, exit_code: int | None) -> timedelta | None:
    """How long until the attempt that failed for this reason is tried again, or None if it isn't."""
    retries = job.spec.retries
    if retries is None or job.retries >= retries.count or reason not in ("bad_exit", TIMEOUT):
        return None
    if retries.on is not None and (TIMEOUT if reason == TIMEOUT else exit_code) not in retries.on:
        return None
    return _grown_delay(retries, job.retries)


def _grown_delay(retries: Retries, earlier_retries: int) -> timedelta:
    longest = LONGEST_DURATION if retries.max_delay is None else retries.max_delay
    try:
        return min(retries.delay * retries.backoff**earlier_retries, longest)
    except OverflowError:
        return longest if retries.delay else retries.delay
