"""An event-driven job scheduler built on one append-only log."""

from importlib import import_module

# Exports load on first use, since `latchlog raise` runs in shell loops and pays for every import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from latchlog import sync as sync
    from latchlog.adapters.app import open as open
    from latchlog.adapters.apps.app import App as App
    from latchlog.adapters.apps.functions import current_task as current_task
    from latchlog.adapters.client import Client as Client
    from latchlog.adapters.client import connect as connect
    from latchlog.adapters.protocol.job_failed import JobFailed as JobFailed
    from latchlog.adapters.python.engine import Engine as Engine
    from latchlog.adapters.python.read_only import open_export as open_export
    from latchlog.adapters.user_projections.live import LiveProjection as LiveProjection
    from latchlog.adapters.user_projections.projection import Projection as Projection
    from latchlog.adapters.user_projections.projection import ProjectionFailed as ProjectionFailed
    from latchlog.engine.audit.proofs import verify_proof as verify_proof
    from latchlog.engine.model import entries as entries
    from latchlog.engine.model.commands import *  # noqa: F403
    from latchlog.engine.model.definitions import Definitions as Definitions
    from latchlog.engine.model.entries import Entry as Entry
    from latchlog.engine.model.errors import InvalidDefinitions as InvalidDefinitions
    from latchlog.engine.model.errors import LatchlogError as LatchlogError
    from latchlog.engine.model.errors import NotLeader as NotLeader
    from latchlog.engine.model.errors import Refused as Refused
    from latchlog.engine.model.errors import Unavailable as Unavailable
    from latchlog.engine.model.launches import TaskContext as TaskContext
    from latchlog.engine.model.limits import Limits as Limits
    from latchlog.engine.model.statuses import Status as Status

_HOMES = {
    "open": "adapters.app",
    "open_export": "adapters.python.read_only",
    "verify_proof": "engine.audit.proofs",
    "App": "adapters.apps.app",
    "current_task": "adapters.apps.functions",
    "JobFailed": "adapters.protocol.job_failed",
    "connect": "adapters.client",
    "Client": "adapters.client",
    "Engine": "adapters.python.engine",
    "LiveProjection": "adapters.user_projections.live",
    "Projection": "adapters.user_projections.projection",
    "ProjectionFailed": "adapters.user_projections.projection",
    "Definitions": "engine.model.definitions",
    "Entry": "engine.model.entries",
    "InvalidDefinitions": "engine.model.errors",
    "LatchlogError": "engine.model.errors",
    "NotLeader": "engine.model.errors",
    "Refused": "engine.model.errors",
    "Unavailable": "engine.model.errors",
    "TaskContext": "engine.model.launches",
    "Limits": "engine.model.limits",
    "Status": "engine.model.statuses",
}
_MODULES = {"sync": "sync", "entries": "engine.model.entries"}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name in _MODULES:
            return import_module(f"latchlog.{_MODULES[name]}")
        if name in _HOMES or name[:1].isupper():
            module = import_module(f"latchlog.{_HOMES.get(name, 'engine.model.commands')}")
            if hasattr(module, name):
                globals()[name] = getattr(module, name)
                return globals()[name]
        raise AttributeError(f"module 'latchlog' has no attribute {name!r}")
