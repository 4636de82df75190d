"""Stored names and defaults never change, and the working types always fit the stored ones."""

import inspect
from datetime import date
from typing import Literal, get_args, get_type_hints

import msgspec
import pytest

from latchlog.engine.model.commands import Message
from latchlog.engine.model.records import Job, Origin, PhaseRun, Run, Source, TaskRun
from latchlog.engine.model.statuses import Status
from latchlog.engine.model.steps import Step
from latchlog.engine.model.stored import (
    StoredJob,
    StoredPhase,
    StoredRun,
    StoredStep,
    StoredTask,
    load_step,
    store_step,
)
from latchlog.projections import ordered_ids, timers
from tests.audit import golden

QUEUE = [("name", str), ("order", Literal["age", "size"]), ("limit", int, 32)]


def lines_of(fields):
    return set(golden.struct_lines(msgspec.inspect.type_info(msgspec.defstruct("Queue", fields))))


def test_nothing_that_is_pinned_has_changed():
    assert golden.broken_promises(golden.pinned_lines(), golden.present_lines()) == []


def test_everything_is_pinned():
    assert golden.present_lines() - golden.pinned_lines() == set(), "run: python -m tests.audit.golden"


@pytest.mark.parametrize(
    "fields",
    [
        [*QUEUE[:2], ("limit", int, 64)],
        [*QUEUE[:2], ("most", int, 32)],
        [*QUEUE[:2], ("limit", str, 32)],
        QUEUE[:2],
        [QUEUE[0], ("order", Literal["age"]), QUEUE[2]],
        [("owner", str), *QUEUE],
    ],
    ids=["default", "name", "type", "removed", "narrowed", "required"],
)
def test_a_change_is_caught_and_the_command_will_not_pin_it(fields, tmp_path, monkeypatch):
    pinned = "\n".join(lines_of(QUEUE))
    monkeypatch.setattr(golden, "GOLDEN", tmp_path / "golden.txt")
    monkeypatch.setattr(golden, "present_lines", lambda: lines_of(fields))
    golden.GOLDEN.write_text(pinned)
    with pytest.raises(SystemExit, match="Queue/"):
        golden.main()
    assert golden.GOLDEN.read_text() == pinned


def test_an_addition_needs_only_new_lines():
    grown = lines_of([QUEUE[0], ("order", Literal["age", "size", "name"]), QUEUE[2], ("window", str | None, None)])
    assert golden.broken_promises(lines_of(QUEUE), grown) == []
    assert grown - lines_of(QUEUE) == {'Queue/order: "name" (required)', "Queue/window: str = null"}


def test_folds_name_their_quantities_so_that_they_are_pinned():
    assert golden.unnamed_quantities("def fold(state):\n    state.limit = 32") == [2]
    # These two are containers, whose numbers only say when to tidy up.
    modules = set(golden.fold_modules()) - {ordered_ids, timers}
    found = {module.__name__: golden.unnamed_quantities(inspect.getsource(module)) for module in modules}
    assert {name: lines for name, lines in found.items() if lines} == {}


@pytest.mark.parametrize(
    ("working", "stored"), [(Job, StoredJob), (PhaseRun, StoredPhase), (TaskRun, StoredTask), (Run, StoredRun)]
)
def test_a_job_or_run_is_stored_whole(working, stored):
    def described(kind):
        return {
            (field.name, str(sorted(golden.kinds_of(field.type))), field.required or repr(golden.default_of(field)))
            for field in msgspec.inspect.type_info(kind).fields
        }

    def as_stored(kinds):
        return kinds.replace("PhaseRun", "StoredPhase").replace("TaskRun", "StoredTask")

    wanted = {(name, as_stored(kinds), default) for name, kinds, default in described(working)}
    assert wanted == described(stored), "change engine/model/stored.py to match"


def test_every_stored_step_can_still_be_taken():
    tags = {kind.__struct_config__.tag for kind in get_args(Step)}
    assert tags == set(get_args(get_type_hints(StoredStep)["step"])), "change engine/model/stored.py to match"


@pytest.mark.parametrize("kind", get_args(Step))
def test_a_step_is_stored_whole(kind):
    stored = {field.name: field for field in msgspec.inspect.type_info(StoredStep).fields}
    for field in msgspec.inspect.type_info(kind).fields:
        assert field.name in stored, "add it to StoredStep"
        assert golden.kinds_of(field.type) <= golden.kinds_of(stored[field.name].type)
        assert field.required or golden.default_of(field) == golden.default_of(stored[field.name])


@pytest.mark.parametrize(
    "fields",
    [
        {"step": "advance", "waiter": 7},
        {"step": "propagate", "job": 7, "status": Status.FAILED, "revised": True},
        {"step": "promote", "event": "In", "key": ""},
        {"step": "pay", "owner": "job:Load", "key": ""},
        {"step": "fill_date", "workflow": "Close", "date": date(2027, 3, 1)},
        {"step": "dispatch", "queue": "default"},
        {"step": "execute", "command": Message("hello"), "source": Source("job:7", Origin(1))},
    ],
)
def test_a_step_of_the_first_release_comes_back_as_it_was_stored(fields):
    stored = msgspec.json.decode(msgspec.json.encode({"cause": 1, **fields}), type=StoredStep)
    assert msgspec.to_builtins(store_step(load_step(stored))) == msgspec.to_builtins({"cause": 1, **fields})
