"""Adds the sample log of the present rules version, with the states it folds to: `python -m tests.audit.sample`.

Run it once, just before the version is released. A sample is what later releases must go on reading, so it is never
made again.
"""

import asyncio
import gzip
import json
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

from latchlog.engine.audit.exports import exported
from latchlog.engine.model import entries as e
from latchlog.engine.model.commands import ApproveJob, Message
from latchlog.engine.model.entries import ENTRY_TYPES, UNSTAMPED
from latchlog.engine.model.steps import Dispatch
from latchlog.engine.rules.decide import RULES_VERSION, STEPS_PER_SLICE
from latchlog.engine.rules.decision import RuleFault
from latchlog.engine.rules.jobs.reopening import RECALLS_PER_SLICE
from latchlog.engine.simulation.simulator import SimulatedOutcome
from tests.audit.logs import commits_of, store
from tests.audit.states import states_of
from tests.rules.harness import Bench, goes

FOLDER = Path(__file__).parent / "samples"

# So many jobs take more than a slice to run, and more than a slice to bring back.
BURST = max(STEPS_PER_SLICE // 2, RECALLS_PER_SLICE) + 1

DEFINITIONS = """
targets: {ops: "json://localhost/hook"}
alerts: [ops]
properties: {Region: EU}
windows: {Night: {open: [{from: "22:00", until: "06:00"}]}}
queues: {night: {window: Night}}
resources: {Db: 2}
events:
  Statement: {}
  Approval: {}
  Late: {expected: {by: "23:00"}}
  Loaded: {}
  Go: {}
  Dated: {keyed: date}
  Daily: {expected: {by: "23:00"}}
  Burst: {on_clear: [BURST]}
jobs:
  Instant: {directory: /srv}
  Carry: {directory: /srv, in_order: true, wait: [{any: [Go, {event: Dated, key: "[[$SCHEDULE DATE(-1d)]]"}]}]}
  Load:
    run: [load, "[[Region]]"]
    directory: /srv
    parameters: {REGION: "[[Region]]"}
    wait: [{event: Statement, auto_submit: always, clears: true, when: "properties.Region == 'EU'"}]
    raise: [Loaded]
    notify: [ops]
  Nightly: {run: "true", directory: /srv, wait: [{event: Late, auto_submit: always, window: {name: Night}}]}
  Pay: {run: "true", directory: /srv, queue: night, late_to_start_after: 1m, wait: [{event: Approval, clears: true}]}
  Slow: {run: "true", directory: /srv, max_run_time: 1m}
  Remote: {run: "true", directory: /srv, agent: edge, max_run_time: 1m}
  Hung: {run: "true", directory: /srv, timeout: 1s}
  Signed: {run: "true", directory: /srv, approval: {count: 1}, due: "23:00"}
  Child: {run: "true", directory: /srv}
  Parent:
    directory: /srv
    phases: [{name: one, tasks: {good: {run: "true"}, bad: {run: "false"}}, before: [{run_job: Child, blocking: true}]}]
  Sync: {run: "true", uses: {Db: 1}, directory: /srv}
  Bad: {run: "false", directory: /srv}
  Sunday: {run: "true", directory: /srv, frequencies: [{name: Sundays, days: [sun]}]}
  Again: {directory: /srv, triggers: [{status: FinishedOk, command: {type: workflow.build, workflow: Close}}]}
  Lister: {run: "true", directory: /srv}
  Item: {directory: /srv, parameters: {ITEM: null, ALL: "[[$RESULT(Lister,items)]]"}}
workflows:
  Close: {jobs: {Bad: {}, Child: {after: [Bad]}}, wait: [Go]}
  Large: {jobs: [Instant]}
  Spread: {jobs: {Lister: {}, Item: {after: [Lister], for_each: {job: Lister, result: items, as: ITEM}}}}
calendars: {Bank: {}}
schedules:
  Hourly: {cron: "0 * * * *", submit: Sunday}
  Closing: {cron: "0 0 1 1 *", build: Close}
  Often: {cron: "20,25,30 9 1 3 *", submit: Sync}
""".replace("BURST", ", ".join(["{type: job.submit, job: Instant, workflow: Large}"] * BURST))


def every_kind_of_entry():
    sim = Bench(
        DEFINITIONS,
        outcomes={
            "Lister": SimulatedOutcome(result={"items": ["a", 2]}),
            "Sync": goes(takes="12m"),
            "Slow": goes(takes="1h"),
            "Remote": goes(takes="9h"),
            "Bad": goes(3),
            "Parent/bad": goes(1),
        },
    )
    sim.report(e.DefinitionsConfirmed(*UNSTAMPED, "/srv/latchlog.yaml"))
    sim.report(e.AccessChanged(0, sim.now, "admin", None, "created", "auditor-1", "auditor"))
    sim.report(e.LogCopied(0, sim.now, "auditor-1", None, "export"))
    sim.report(e.EventsErased(0, sim.now, "admin", None, "Customer", "c-1", "on request", ("0" * 40,)))
    sim.report(e.CommandRefused(0, sim.now, "auditor-1", None, "denied", "the role auditor does not allow that"))
    sim.report(e.TroubleReported(*UNSTAMPED, "folder_missing", "files:Statement", "/srv/inbox is gone"))
    sim.acknowledge_all()

    sim.report(e.FileArrived(*UNSTAMPED, "Statement", "a.csv", "1", {"path": "/srv/inbox/a.csv"}))
    sim.report(e.FileArrived(*UNSTAMPED, "Dated", "d.csv", "1", {"path": "/srv/inbox/d.csv"}, "2027-01-04"))
    for name in "first", "second":
        sim.report(e.FileArrived(*UNSTAMPED, "Daily", name, "1", {"path": f"/srv/inbox/{name}.csv", "digest": name}))
    sim.send("event.release", event="Daily")
    sim.report(e.FilesForgotten(*UNSTAMPED, "Statement", ("a.csv",)))
    sim.raises("Late", comment="=1+1 ✓", data={"amount": 1.5}, request_id="r1")
    sim.send("event.withdraw", id=sim.raises("Late"))
    sim.clears("Late")
    sim.build("Large", hold=True)
    sim.raises("Burst")
    sim.clears("Burst")
    sim.send("workflow.release", workflow="Large")
    sim.act("restart", sim.job("Instant").id, token_scope=("Instant",))

    pay = sim.submit("Pay")
    sim.wait("2m")
    sim.raises("Approval")
    sim.act("hold", pay)
    sim.act("cancel", pay, comment="wrong day")
    sim.clears("Approval")
    sim.act("restart", pay)
    sim.act("waive", pay)
    sim.submit("Carry")
    sim.submit("Carry", date="NEXT")

    slow, parent = sim.submit("Slow"), sim.submit("Parent")
    sim.submit("Hung")
    sim.wait("5m")
    sim.act("kill", slow)
    sim.act("restart", parent, from_failed=True)

    sim.do(ApproveJob(sim.submit("Signed"), comment="checked"), "ann")
    sim.wait("2m")
    sim.submit("Signed", at=sim.now.replace(hour=22, minute=59, second=30))

    failed = [sim.submit("Bad"), sim.submit("Bad")]
    sim.wait("2m")
    sim.act("fix", failed[0])

    sim.build("Spread")
    sim.wait("1m")
    sim.act("restart", "Lister", downstream=True)

    sim.build("Close")
    sim.submit("Again")
    sim.send("workflow.hold", workflow="Close")
    sim.send("workflow.release", workflow="Close")
    sim.raises("Go")
    sim.wait("1h")
    sim.submit("Bad", workflow="Close")
    sim.send("workflow.cancel", workflow="Close")
    sim.define(DEFINITIONS.replace("  Child: {", "  Child: {priority: 1, "))
    sim.act("restart", next(job.id for job in sim.jobs("Child") if job.status == "Cancelled"))

    sim.report(e.AgentConnected(*UNSTAMPED, "edge", "first", "edge-host"))
    sim.report(e.JobAssigned(*UNSTAMPED, sim.submit("Remote"), 1, "edge"))
    sim.report(e.AgentConnected(*UNSTAMPED, "edge", "second", "edge-host"))
    sim.wait("2m")
    sim.report(e.AgentCaughtUp(*UNSTAMPED, "edge"))
    sim.report(e.AgentSilent(*UNSTAMPED, "edge"))

    sim.send("agent.hold", agent="edge")
    sim.act("set_priority", sim.submit("Bad", hold=True), priority=3)
    sim.send("property.set", name="Mode", value="strict")
    sim.send("message", text="hello")
    sim.send("property.delete", name="Mode")
    sim.report(e.InputSetAside(*UNSTAMPED, error="KeyError('a bug')", command=Message("lost")))
    sim.send("schedule.backfill", schedule="Often", first="2025-01-01", last="2026-12-31")
    sim.send("schedule.cancel_backfill", schedule="Often")
    sim.send("resource.set_capacity", resource="Db", capacity=3)
    sim.send("calendar.add", calendar="Bank", dates=["2027-12-24"])
    held_at = sim.state.position + 2
    sim._decision.faults[held_at] = RuleFault(Dispatch(held_at, "night"), "KeyError('a bug')")
    sim.send("queue.hold", queue="night")
    sim.send("schedule.hold", schedule="Closing")
    sim.send("engine.pause")
    sim.send("engine.resume")
    sim.jump(timedelta(minutes=2))
    sim.report(e.EngineStopping(*UNSTAMPED))
    sim.stop_for("3h")
    sim.report(e.LogRestored(0, sim.now, "admin", None, "restored"))
    sim.stop_for("1m")
    return sim


def sample_file(rules_version, suffix):
    name = "format-1" if rules_version == 1 else f"rules-{rules_version}"
    return FOLDER / f"{name}.{suffix}.gz"


def stored(suffix, version=1):
    return gzip.decompress(sample_file(version, suffix).read_bytes())


def sample_lines(version=1):
    return [line for line in stored("jsonl", version).splitlines() if not line.startswith(b'{"commit"')]


def main():
    version = int(RULES_VERSION)
    if sample_file(version, "jsonl").exists():
        sys.exit(f"Rules version {version} has its sample already, and a sample is never made again.")
    log = every_kind_of_entry().log
    if missing := set(ENTRY_TYPES) - {entry.type for entry in log}:
        sys.exit(f"First make every_kind_of_entry write {', '.join(sorted(missing))}.")
    commits = commits_of(log)
    with tempfile.TemporaryDirectory() as folder:
        database = asyncio.run(store(commits, Path(folder))) / "log.db"
        files = {
            "db": database.read_bytes(),
            "states.json": json.dumps(asyncio.run(states_of(database))).encode(),
            "jsonl": exported(commits),
        }
    for suffix, content in files.items():
        sample_file(version, suffix).write_bytes(gzip.compress(content, mtime=0))
        print(f"Added {sample_file(version, suffix)}")


if __name__ == "__main__":
    main()
