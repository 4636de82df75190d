"""What a runtime is doing, and what it may do next.

A runtime is in one mode at a time, and the mode alone says whether it takes commands and answers reads.
An engine on its own leads, and recovers in place when a commit fails.
In a cluster, a leader that fails or is replaced steps down, rebuilds its state and stands by until it is elected.

Being asked to stop is not a mode, since it can happen in any of them. It is kept beside the mode as a `Shutdown`.
"""

from enum import Enum, IntEnum


class Mode(Enum):
    """Each value is what a caller who is turned away is told, unless there is a failure to tell of."""

    STARTING = "the engine is starting"
    LEADING = "this node leads"
    RECOVERING = "the engine is recovering from a failure"
    REBUILDING = "this node is no longer the leader"
    CATCHING_UP = "this node is catching up with the log"
    STANDING_BY = "this node is a standby"
    TAKING_OVER = "this node is taking over"
    STOPPING = "the engine is stopping"
    STOPPED = "the engine has stopped"


class Shutdown(IntEnum):
    NOT_ASKED = 0
    WINDING_DOWN = 1  # No job starts, and the runner may be closed.
    STOP = 2


# Any mode may also stay as it is, or become STOPPED.
TRANSITIONS: dict[Mode, set[Mode]] = {
    Mode.STARTING: {Mode.LEADING, Mode.TAKING_OVER, Mode.STANDING_BY},
    Mode.LEADING: {Mode.RECOVERING, Mode.REBUILDING, Mode.STOPPING},
    Mode.RECOVERING: {Mode.LEADING, Mode.REBUILDING},
    Mode.REBUILDING: {Mode.CATCHING_UP},
    Mode.CATCHING_UP: {Mode.STANDING_BY, Mode.REBUILDING},
    Mode.STANDING_BY: {Mode.TAKING_OVER, Mode.CATCHING_UP, Mode.REBUILDING},
    Mode.TAKING_OVER: {Mode.LEADING, Mode.REBUILDING},
    Mode.STOPPING: {Mode.RECOVERING},
    Mode.STOPPED: set(),
}

# The leader's services, such as watching files, run in these.
LEADER_MODES = (Mode.LEADING, Mode.RECOVERING, Mode.STOPPING)
READABLE_MODES = (Mode.LEADING, Mode.STANDING_BY)
# The state is the fold of the log, with nothing decided ahead of it.
FOLLOWER_MODES = (Mode.CATCHING_UP, Mode.STANDING_BY)


def check_transition(old: Mode, new: Mode) -> None:
    if new not in (old, Mode.STOPPED, *TRANSITIONS[old]):
        raise RuntimeError(f"a runtime cannot go from {old.name} to {new.name}")
