"""How an adapter looks at the state and reports to the rules in one step."""

from datetime import datetime

from latchlog.engine.model.entries import Report
from latchlog.engine.rules.decide import decide_report
from latchlog.engine.rules.decision import Decision


class Transaction:
    """One turn at the state, which no other input interrupts. Nothing is rolled back, so refuse before recording."""

    def __init__(self, decision: Decision, now: datetime) -> None:
        self.state = decision.state
        self.now = now
        self._decision = decision

    def record(self, report: Report) -> None:
        """Gives a report to the rules. `state` shows what came of it at once."""
        decide_report(self._decision, report, self.now)
