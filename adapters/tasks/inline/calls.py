"""Python tasks that share the engine's process: coroutines on its loop, plain functions in threads.

Every inline job passes through here, so a call is a bare asyncio task, and is cancelled as one.
"""

import asyncio
import threading
from collections.abc import Awaitable
from copy import deepcopy
from datetime import UTC, datetime
from functools import partial
from inspect import isawaitable
from pathlib import Path
from signal import SIGTERM
from typing import Any

import anyio
from msgspec import Struct

from latchlog.adapters.apps.code import import_code
from latchlog.adapters.tasks.command_lines import reveal_env, task_context
from latchlog.adapters.tasks.inline.imports import import_from
from latchlog.adapters.tasks.inline.masking_relay import diversion
from latchlog.adapters.tasks.inline.printing import current_printer, share_standard_streams
from latchlog.adapters.tasks.inline.thread_pool import ThreadPool
from latchlog.adapters.tasks.keeper_protocol import Outcome, Settings
from latchlog.adapters.tasks.masking.masker import secret_bytes
from latchlog.adapters.tasks.programs.bytecode import cache_only_settled_modules
from latchlog.adapters.tasks.programs.functions import CallResult, Function, find_function, raised
from latchlog.adapters.tasks.results import NO_RESULT, read_result
from latchlog.adapters.tasks.spool.capture import Capture, describe_text
from latchlog.adapters.tasks.spool.layout import output_path
from latchlog.adapters.tasks.tracker import OpenTask, TaskTracker
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.model.records import Output
from latchlog.engine.ports import Vault

_CANCELLED = CallResult(128 + SIGTERM, "cancelled")
_CHANGEABLE = (dict, list)


class _Call(Struct, eq=False):
    owner: "InlineTasks"
    task: OpenTask
    target: tuple[str, str]
    env: dict[str, str]
    function: Function | None
    coroutine: asyncio.Task[None] | None = None
    pending: Awaitable[object] | None = None
    result: CallResult | None = None
    begun: bool = False
    cancelled: bool = False
    capture: Capture | None = None
    is_over: bool = False

    def print(self, data: bytes) -> None:
        self.owner.write_output(self, data)

    def invoke(self, function: Function) -> Any:
        if not function.takes_context:
            return function.call()
        launch = self.task.launch
        events = launch.events
        for event in events:
            # That data is the engine's own state, which a task must not be able to change.
            if isinstance(event.data, _CHANGEABLE):
                events = deepcopy(events)
                break
        return function.call(task_context(launch, self.env, events))


class InlineTasks:
    def __init__(self, spool: Path, settings: Settings, tracker: TaskTracker, vault: Vault) -> None:
        self._spool = spool
        self._settings = settings
        self._tracker = tracker
        self._vault = vault
        self._loop = asyncio.get_running_loop()
        self._threads = ThreadPool(self._run_in_thread, self._back_from_thread)
        self._functions: dict[tuple[str, str], Function] = {}
        self._calls: dict[str, _Call] = {}
        self._all_ended: anyio.Event | None = None
        self._output_lock = threading.RLock()

    def launch(self, task: OpenTask) -> None:
        launch = task.launch
        launched = launch.tasks[0]
        try:
            env = reveal_env(launch, launched, self._vault, self._settings.environment)
            if launched.env and not all(isinstance(value, str) for value in launched.env.values()):
                diversion.mask(self, secret_bytes(self._vault.values()))
        except (LatchlogError, OSError) as error:
            self._tracker.end(task, Outcome(error=describe_text(str(error), ())))
            return
        target = (launch.directory, launched.spec.python or "")
        function = self._functions.get(target)
        call = self._calls[task.id] = _Call(self, task, target, env, function)
        share_standard_streams()
        now = datetime.now(UTC)
        if function and function.is_async:
            call.coroutine = self._loop.create_task(self._run_on_loop(call))
        else:
            self._threads.submit(call)
        self._tracker.start(task, now)

    def stop(self, task_id: str) -> None:
        call = self._calls.get(task_id)
        if call and not call.cancelled:
            _cancel(call)
            reason = "it could not be cancelled, and may still be running inside the engine"
            self._loop.call_later(self._settings.kill_grace_s, self._abandon, call, reason)

    async def close(self, grace_s: float) -> None:
        if self._calls:
            self._all_ended = anyio.Event()
            with anyio.move_on_after(grace_s):
                await self._all_ended.wait()
        calls = list(self._calls.values())
        for call in calls:
            _cancel(call)
            self._abandon(call, "the engine stopped while it ran")
        self._threads.close()
        if coroutines := [call.coroutine for call in calls if call.coroutine]:
            await asyncio.wait(coroutines, timeout=grace_s)
        diversion.release(self)

    def write_output(self, call: _Call, data: bytes) -> None:
        """Adds to a task's output, from any thread. What comes after the task's end is dropped."""
        with self._output_lock:
            if call.is_over:
                return
            if call.capture is None:
                path = output_path(self._spool, call.task.id)
                call.capture = Capture(path, self._settings.output_bytes, secret_bytes(self._vault.values()))
            call.capture.write(data)

    def _close_output(self, call: _Call) -> Output | None:
        with self._output_lock:
            call.is_over = True
            return call.capture.close() if call.capture else None

    def _run_in_thread(self, call: _Call) -> None:
        """Calls a plain function. Any function is imported here the first time, since that can take long."""
        current_printer.set(call)
        try:
            function = call.function
            if function is None:
                cache_only_settled_modules()
                directory, name = call.target
                app = call.task.launch.tasks[0].spec.app
                importer = partial(import_from, directory) if app is None else partial(import_code, app.path)
                function = find_function(name, importer)
                call.function = self._functions[call.target] = function
            if call.cancelled:
                call.result = _CANCELLED
            elif not function.is_async:
                value = call.invoke(function)
                if value is not None and isawaitable(value):
                    call.pending = value
                else:
                    call.result = function.returned(value)
        except BaseException as error:
            call.result = raised(error)
        current_printer.set(None)

    def _back_from_thread(self, call: _Call) -> None:
        if call.result:
            self._finish(call, call.result)
        else:
            call.coroutine = self._loop.create_task(self._run_on_loop(call))

    async def _run_on_loop(self, call: _Call) -> None:
        call.begun = True
        current_printer.set(call)
        try:
            if call.cancelled:
                raise asyncio.CancelledError
            assert call.function
            result = call.function.returned(await (call.pending or call.invoke(call.function)))
        except GeneratorExit:
            raise
        except BaseException as error:
            result = _CANCELLED if call.cancelled and isinstance(error, asyncio.CancelledError) else raised(error)
        current_printer.set(None)
        call.coroutine = None
        self._finish(call, result)

    def _finish(self, call: _Call, result: CallResult) -> None:
        if call.task.ended:
            return
        exit_code, description, traceback, encoded = result
        if description is not None:
            description = describe_text(description, secret_bytes(self._vault.values()))
        if traceback:
            self.write_output(call, traceback.encode(errors="replace"))
        value, error = read_result(encoded, secret_bytes(self._vault.values())) if encoded else NO_RESULT
        output = self._close_output(call)
        self._end(call, Outcome(datetime.now(UTC), exit_code, description, error, output=output, result=value))

    def _abandon(self, call: _Call, reason: str) -> None:
        if not call.task.ended:
            self._end(call, Outcome(lost=True, error=reason, output=self._close_output(call)))

    def _end(self, call: _Call, outcome: Outcome) -> None:
        del self._calls[call.task.id]
        self._tracker.end(call.task, outcome)
        if self._all_ended and not self._calls:
            self._all_ended.set()


def _cancel(call: _Call) -> None:
    call.cancelled = True
    # A task cancelled before its first step would never get to report.
    if call.coroutine and call.begun:
        call.coroutine.cancel()
