"""Job statuses, and the table of what may follow each.

A job waits at its gates, is active while its tasks run, and then is finished. `ACTIONS` says what an operator may do
in each status, and `TRANSITIONS` which status may follow which. The rules refuse anything else.
"""

from enum import StrEnum


class Status(StrEnum):
    SCHEDULED = "Scheduled"
    HELD = "Held"
    DEPENDENCY_WAIT = "DependencyWait"
    EVENT_WAIT = "EventWait"
    APPROVAL_WAIT = "ApprovalWait"
    QUEUED = "Queued"
    LATE_TO_START = "LateToStart"
    MISSED_LATEST_START = "MissedLatestStartTime"
    START_ATTEMPTED = "StartAttempted"
    STILL_ATTEMPTING_START = "StillAttemptingStart"
    RUNNING = "Running"
    LATE_TO_FINISH = "LateToFinish"
    FINISHED_OK = "FinishedOk"
    FAILED = "Failed"
    UNDER_REVIEW = "UnderReview"
    FIXED = "Fixed"
    SKIPPED = "Skipped"
    CANCELLED = "Cancelled"
    UNKNOWN = "Unknown"


# Looking a member up on its enum class is slow on Python 3.11, and the rules do it at every step.
SCHEDULED = Status.SCHEDULED
HELD = Status.HELD
DEPENDENCY_WAIT = Status.DEPENDENCY_WAIT
EVENT_WAIT = Status.EVENT_WAIT
APPROVAL_WAIT = Status.APPROVAL_WAIT
QUEUED = Status.QUEUED
LATE_TO_START = Status.LATE_TO_START
MISSED_LATEST_START = Status.MISSED_LATEST_START
START_ATTEMPTED = Status.START_ATTEMPTED
STILL_ATTEMPTING_START = Status.STILL_ATTEMPTING_START
RUNNING = Status.RUNNING
LATE_TO_FINISH = Status.LATE_TO_FINISH
FINISHED_OK = Status.FINISHED_OK
FAILED = Status.FAILED
UNDER_REVIEW = Status.UNDER_REVIEW
FIXED = Status.FIXED
SKIPPED = Status.SKIPPED
CANCELLED = Status.CANCELLED
UNKNOWN = Status.UNKNOWN

# Accepted where a trigger names a status, though it labels a running job and is no status.
EXCEEDED_MAX_RUNTIME = "exceededMaxRuntime"

GATES = frozenset({SCHEDULED, HELD, DEPENDENCY_WAIT, EVENT_WAIT, APPROVAL_WAIT, QUEUED})
NOT_STARTED = GATES | {LATE_TO_START, MISSED_LATEST_START}
ACTIVE = frozenset({START_ATTEMPTED, STILL_ATTEMPTING_START, RUNNING, LATE_TO_FINISH})
TROUBLED = frozenset({FAILED, UNKNOWN, UNDER_REVIEW})
SUCCEEDED = frozenset({FINISHED_OK, FIXED})
FINISHED = TROUBLED | SUCCEEDED | {SKIPPED, CANCELLED}
# A late job may be at that gate too, and one that missed its latest start needs approval before it can be started.
_AT_APPROVAL_GATE = frozenset({APPROVAL_WAIT, LATE_TO_START, MISSED_LATEST_START})

ACTIONS: dict[str, frozenset[Status]] = {
    "hold": NOT_STARTED,
    "release": NOT_STARTED,
    "start": NOT_STARTED,
    "waive": NOT_STARTED,
    "approve": _AT_APPROVAL_GATE,
    "reject": _AT_APPROVAL_GATE,
    "kill": ACTIVE,
    "abandon": ACTIVE,
    "restart": FINISHED,
    "cancel": NOT_STARTED | TROUBLED,
    "skip": NOT_STARTED | TROUBLED,
    "mark_ok": NOT_STARTED | TROUBLED,
    "mark_failed": NOT_STARTED | TROUBLED | SUCCEEDED,
    "review": TROUBLED,
    "fix": TROUBLED,
}
# With those that need a value, and so are not offered beside a job.
APPLIES_TO = ACTIONS | {"set_priority": NOT_STARTED, "reschedule": NOT_STARTED | FINISHED}

_ENDED_EARLY = frozenset({FINISHED_OK, FAILED, SKIPPED, CANCELLED})
_FROM_ANY_GATE = _ENDED_EARLY | {LATE_TO_START, MISSED_LATEST_START, START_ATTEMPTED}
_ENDED = frozenset({FINISHED_OK, FAILED, UNKNOWN, SCHEDULED})  # Scheduled: awaiting a retry

TRANSITIONS: dict[Status, frozenset[Status]] = {
    SCHEDULED: _FROM_ANY_GATE | {HELD, DEPENDENCY_WAIT, EVENT_WAIT, APPROVAL_WAIT, QUEUED},
    HELD: _FROM_ANY_GATE | {DEPENDENCY_WAIT, EVENT_WAIT, APPROVAL_WAIT, QUEUED},
    DEPENDENCY_WAIT: _FROM_ANY_GATE | {HELD, EVENT_WAIT, APPROVAL_WAIT, QUEUED},
    EVENT_WAIT: _FROM_ANY_GATE | {HELD, DEPENDENCY_WAIT, APPROVAL_WAIT, QUEUED},
    APPROVAL_WAIT: frozenset(
        {HELD, DEPENDENCY_WAIT, EVENT_WAIT, QUEUED, LATE_TO_START, MISSED_LATEST_START, FAILED, CANCELLED}
    ),
    QUEUED: _FROM_ANY_GATE | {HELD, DEPENDENCY_WAIT, EVENT_WAIT, APPROVAL_WAIT},
    LATE_TO_START: _ENDED_EARLY | {MISSED_LATEST_START, START_ATTEMPTED},
    MISSED_LATEST_START: _ENDED_EARLY | {START_ATTEMPTED},
    START_ATTEMPTED: _ENDED | {STILL_ATTEMPTING_START, RUNNING},
    STILL_ATTEMPTING_START: _ENDED | {RUNNING},
    RUNNING: _ENDED | {LATE_TO_FINISH},
    LATE_TO_FINISH: _ENDED,
    **dict.fromkeys(TROUBLED, _ENDED_EARLY | {UNDER_REVIEW, FIXED, SCHEDULED}),
    **dict.fromkeys(SUCCEEDED, frozenset({FAILED, SCHEDULED})),
    SKIPPED: frozenset({SCHEDULED, DEPENDENCY_WAIT}),
    CANCELLED: frozenset({SCHEDULED}),
}


def allowed_actions(status: Status) -> list[str]:
    return [action for action, statuses in ACTIONS.items() if status in statuses]
