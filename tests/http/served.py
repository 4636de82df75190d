"""The engine that most tests of HTTP talk to."""

from contextlib import contextmanager

from tests.replaying import assert_home_replays
from tests.server import Server

DEFINITIONS = """
properties: {Pay.Dir: /pay, Hr.Dir: /hr}
queues: {Pay.Queue: {limit: 1}, Hr.Queue: {limit: 1}}
events:
  Pay.In: {}
  Hr.In: {}
  Bulk: {}
  Keyed: {keyed: true}
  "a/b ?#%2F é": {}
  "..": {}
jobs:
  Pay.Echo: {run: echo paid}
  Hr.Echo: {run: echo salaries}
  Pay.Both: {wait: [Pay.In, Hr.In]}
  Nothing: {}
  Retried: {run: 'echo try >>"$FILE"; cat "$FILE"; exit 1', parameters: {FILE: null}}
  Gated: {run: 'echo before; until [ -e "$GATE" ]; do sleep 0.05; done; echo after', parameters: {GATE: null}}
  Phased:
    phases:
      - {name: one, tasks: {a: {run: echo first}}}
      - {name: two, tasks: {b: {run: printf '\\377second'}}}
schedules: {Pay.Daily: {cron: "@daily", dates: [2026-01-01], submit: Nothing}}
workflows:
  Pay.Flow: {jobs: {Nothing: {}}}
  Hr.Flow: {jobs: {Nothing: {}}}
"""


@contextmanager
def served(folder):
    """Whatever is done to it, it must meet no fault of its own, and its log must replay."""
    with Server(folder / "home", DEFINITIONS) as server:
        yield server
    assert "Traceback" not in server.output
    assert_home_replays(server.home)
