"""Which of a job's events stand for a watched file that a sender could have overwritten since."""

from posixpath import dirname, normpath

from latchlog.engine.model.records import Job, TakenEvent
from latchlog.projections.state import State


def unmoved_files(state: State, job: Job, events: tuple[TakenEvent, ...], phase_index: int) -> tuple[int, ...]:
    """The ids of the events whose files must be checked before and after each task of this phase."""
    files = [event for event in events if _is_left_in_place(state, event)]
    phases = job.spec.phases
    # What cleans up after earlier tasks must run whatever became of the file.
    if not files or (
        any(phase.tasks for phase in phases[:phase_index]) and phases[phase_index].execute != "on_success"
    ):
        return ()
    run = None if job.run is None else state.runs.get(job.run)
    waits = (*job.spec.wait, *(run.spec.wait if run else ()))
    # Any other wait only asks that the file be there, and its job wants the latest content.
    handled_singly = {wait.event for wait in waits if wait.clears or wait.auto_submit != "never"}
    return tuple(event.id for event in files if event.event in handled_singly)


def _is_left_in_place(state: State, event: TakenEvent) -> bool:
    data = event.data
    if type(data) is not dict or not data.keys() >= {"path", "size", "digest"}:
        return False
    spec = state.definitions.events.get(event.event)
    folder = dirname(str(data["path"]))
    return spec is not None and any(rule.move_to is None and normpath(rule.directory) == folder for rule in spec.files)
