"""The program that calls an App's functions, one at a time, for as long as its keeper has calls for it."""

import asyncio
import os
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from inspect import isawaitable

from msgspec import json

from latchlog.adapters.apps.code import import_code
from latchlog.adapters.tasks.programs.bytecode import cache_only_settled_modules
from latchlog.adapters.tasks.programs.functions import CallResult, Function, find_function, raised
from latchlog.adapters.tasks.programs.worker_protocol import BATCH_LENGTH, TICKET, Order, Reply, decode_batch, pieces_of
from latchlog.adapters.tasks.results import RESULT_BYTES
from latchlog.adapters.tasks.task_channels import RAW_DESCRIPTION_BYTES, RESULT_VARIABLE
from latchlog.engine.model.launches import TaskContext

# How long threads that its jobs left behind may hold up its exit.
_EXIT_GRACE_S = 5

_decode_context = json.Decoder(TaskContext).decode


class Worker:
    def __init__(self, path: str, module: str, orders: int, tickets: int) -> None:
        self._import = partial(import_code, path)
        self._module = module
        self._orders = open(orders, "rb")  # noqa: SIM115
        self._tickets = socket.socket(fileno=tickets)
        for descriptor in orders, tickets:
            os.set_inheritable(descriptor, False)
        self._marker = self._read_frame()
        # Its own copy, since a function may close or redirect the standard ones.
        self._replies = os.dup(sys.stdout.fileno())
        self._pid = os.getpid()
        self._find = cache(self._find_uncached)
        # One loop for all calls, so that they can share connections.
        self._runner = asyncio.Runner()

    def serve(self) -> None:
        # If it fails, each call tries again and fails with the reason.
        with suppress(BaseException):
            self._import(self._module)
        self._reply(Reply())
        for order in self._begun_orders():
            started_s = time.time()
            exit_code, description, traceback, result = self._call(order)
            if os.getpid() != self._pid:  # The function forked, and its child came back here too.
                os._exit(exit_code)
            if traceback:
                os.write(self._replies, traceback.encode(errors="replace"))
            described = description.encode(errors="replace")[:RAW_DESCRIPTION_BYTES] if description else b""
            self._reply(Reply(started_s, time.time(), exit_code, described, result[: RESULT_BYTES + 1]))

    def _begun_orders(self) -> Iterator[Order]:
        batch: dict[int, Order] = {}
        while read := self._tickets.recv(TICKET.size, socket.MSG_WAITALL):
            (ticket,) = TICKET.unpack(read)
            while ticket not in batch:
                batch = {order.ticket: order for order in decode_batch(self._read_frame())}
            yield batch.pop(ticket)

    def _read_frame(self) -> bytes:
        return self._orders.read(int.from_bytes(self._orders.read(BATCH_LENGTH.size)))

    def _find_uncached(self, name: str) -> Function:
        return find_function(f"{self._module}:{name}", self._import)

    def _call(self, order: Order) -> CallResult:
        inherited: dict[str, str | None] = {}
        try:
            context = _decode_context(order.context)
            os.chdir(context.directory)
            for name, text in context.env.items():
                before = os.environ.get(name)
                os.environ[name] = text
                inherited[name] = before
            function = self._find(order.function)
            value = function.call(context) if function.takes_context else function.call()
            if isawaitable(value):
                value = self._runner.get_loop().run_until_complete(value)
            return function.returned(value)
        except BaseException as error:
            return raised(error)
        finally:
            for name, before in inherited.items():
                if before is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = before

    def _reply(self, reply: Reply) -> None:
        for piece in pieces_of(reply, self._marker):
            os.write(self._replies, piece)


def main() -> None:
    path, module, orders, tickets = sys.argv[1:]
    del sys.argv[1:]
    os.environb.pop(RESULT_VARIABLE, None)
    sys.path.insert(0, os.getcwd())
    cache_only_settled_modules()
    try:
        Worker(path, module, int(orders), int(tickets)).serve()
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_EXIT_GRACE_S)


if __name__ == "__main__":
    main()
