"""Latchlog for code with no event loop: the same arguments and methods, without `async` and `await`.

with latchlog.sync.connect() as engine:
    job = engine.wait(engine.submit("Report"))
    for entry in engine.entries(job=job.id):
        print(entry.type)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from latchlog.adapters.python.blocking import Blocking, blocking

_HOMES = {"open": "app", "open_export": "python.read_only", "connect": "client"}

if TYPE_CHECKING:
    from collections.abc import Callable
    from contextlib import AbstractContextManager
    from typing import ParamSpec, TypeVar

    from latchlog.adapters import app, client
    from latchlog.adapters.python import read_only
    from latchlog.adapters.python.blocking_types import Client as Client
    from latchlog.adapters.python.blocking_types import Engine as Engine
    from latchlog.adapters.python.blocking_types import Export as Export
    from latchlog.adapters.python.blocking_types import LiveProjection as LiveProjection

    _P = ParamSpec("_P")
    _T = TypeVar("_T")

    def _giving(kind: type[_T], opener: Callable[_P, object]) -> Callable[_P, AbstractContextManager[_T]]: ...

    open = _giving(Engine, app.open)
    connect = _giving(Client, client.connect)
    open_export = _giving(Export, read_only.open_export)
else:
    Engine = Client = Export = LiveProjection = Blocking

    # Each is made on first use, so that a client does not import the engine.
    def __getattr__(name):
        if name in _HOMES:
            return blocking(getattr(import_module(f"latchlog.adapters.{_HOMES[name]}"), name))
        raise AttributeError(f"module 'latchlog.sync' has no attribute {name!r}")
