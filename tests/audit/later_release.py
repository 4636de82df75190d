"""Makes this code behave as a later release might."""

from msgspec.structs import replace

from latchlog.adapters.python import startup
from latchlog.engine.audit import versions
from latchlog.engine.rules import input_order
from latchlog.engine.rules.decide import RULES_VERSION

NEXT_VERSION = str(int(RULES_VERSION) + 1)


def upgrade_rules(monkeypatch):
    for module in (input_order, versions):
        monkeypatch.setattr(module, "RULES_VERSION", NEXT_VERSION)


def read_jobs_differently(monkeypatch):
    """Reads every job into something else than before."""
    load = startup.read_definitions

    def load_differently(*arguments):
        loaded = load(*arguments)
        jobs = {name: replace(job, env={"NEW": "1"}) for name, job in loaded.definitions.jobs.items()}
        return replace(loaded, definitions=replace(loaded.definitions, jobs=jobs))

    monkeypatch.setattr(startup, "read_definitions", load_differently)
