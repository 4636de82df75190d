"""How an adapter looks at the state and reports to the rules in one step."""

from datetime import datetime

from latchlog.engine.model.entries import AccessChanged, DefinitionsApplied, Report
from latchlog.engine.rules.decide import decide_report, finish_rerun
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.set_aside import refusal_for


class Transaction:
    """One turn at the state, which no other input interrupts. Nothing is rolled back, so refuse before recording."""

    def __init__(self, decision: Decision, now: datetime) -> None:
        self.state = decision.state
        self.now = now
        self._decision = decision

    def finish_rerun(self) -> None:
        """Makes the rest of a rerun that is between slices, so that `state` shows which jobs will run."""
        finish_rerun(self._decision, self.now)

    def record(self, report: Report) -> None:
        """Gives a report to the rules. `state` shows what came of it at once."""
        fault = self._decision.faults.get(self.state.position)
        decide_report(self._decision, report, self.now)
        if fault is not None and fault.subject == report and isinstance(report, DefinitionsApplied | AccessChanged):
            raise refusal_for(fault)  # Whoever asked for it must not be told that it was done.
