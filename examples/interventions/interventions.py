"""Lists every time that someone overrode a job: who, when, what came of it, and the reason given."""

import argparse
from dataclasses import dataclass
from datetime import datetime

import latchlog
from latchlog import entries

OVERRIDES = {
    "job.abandon",
    "job.cancel",
    "job.kill",
    "job.mark_failed",
    "job.mark_ok",
    "job.restart",
    "job.skip",
    "job.start",
    "job.waive",
}


@dataclass
class Intervention:
    position: int
    time: datetime
    actor: str
    action: str
    job: str
    comment: str | None
    # The status that it first led to, if it changed any.
    outcome: str | None = None


class Interventions(latchlog.Projection):
    version = 1
    types = ["command.accepted", "job.status_changed"]
    found: list[Intervention] = []

    def apply(self, entry: latchlog.Entry) -> None:
        match entry:
            case entries.CommandAccepted(command=command) if command.type in OVERRIDES:
                self.found.append(
                    Intervention(
                        position=entry.position,
                        time=entry.time,
                        actor=entry.actor,
                        action=command.type,
                        job=str(command.job),
                        comment=command.comment,
                    )
                )
            case entries.JobStatusChanged() if self.found:
                last = self.found[-1]
                if entry.cause == last.position and last.outcome is None:
                    last.job = f"{entry.definition} #{entry.job}"
                    last.outcome = entry.status.value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", nargs="?", help="an export of the log; without one, the running engine is asked")
    parser.add_argument("--at", type=int, help="stop at this position")
    parser.add_argument("--checkpoint", help="a file that saves reading the whole log next time")
    options = parser.parse_args()
    try:
        with latchlog.sync.open_export(options.export) if options.export else latchlog.sync.connect() as log:
            report = log.project(Interventions, checkpoint=options.checkpoint, at=options.at)
    except latchlog.LatchlogError as error:
        raise SystemExit(str(error)) from None
    for each in report.found:
        reason = repr(each.comment) if each.comment else "NO REASON GIVEN"
        outcome = f" -> {each.outcome}" if each.outcome else ""
        print(f"{each.position} {each.time:%Y-%m-%d %H:%M}Z {each.actor} {each.action} {each.job}{outcome}: {reason}")


if __name__ == "__main__":
    main()
