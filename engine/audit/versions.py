"""Which rules, time zones and holidays each part of a log was decided with, as its `engine.started` entries say."""

from collections.abc import Sequence

from msgspec.structs import replace

from latchlog.engine.audit.results import EarlierRules
from latchlog.engine.model.entries import EngineStarted, Entry
from latchlog.engine.rules.decide import RULES_VERSION
from latchlog.engine.rules.time.days import data_versions

MOST_NOTES = 20


class Versions:
    """Follows a log's starts. While `is_earlier`, its decisions were made by rules that this release lacks."""

    def __init__(self) -> None:
        self.is_earlier = False
        self.earlier: dict[str, EarlierRules] = {}
        self._rules = "1"
        self._known = [str(number) for number in range(1, int(RULES_VERSION) + 1)]
        self._data = data_versions()
        # The position of the first start to use each other set of data.
        self._other_data: dict[str, int] = {}

    def follow(self, start: EngineStarted) -> str | None:
        """Takes up a start's versions, and says what is wrong with them, if anything.

        A wrong version never excuses the decisions after it from being checked."""
        rules = start.versions.get("rules", "?")
        problem = None
        if rules not in self._known:
            problem = f"it names rules version {rules}, and this release knows only those up to {RULES_VERSION}"
            self._rules = RULES_VERSION
        elif int(rules) < int(self._rules):
            problem = f"it goes back from rules version {self._rules} to {rules}"
        else:
            self._rules = rules
        self.is_earlier = self._rules != RULES_VERSION
        if not self.is_earlier:
            self._note_other_data(start)
        return problem

    def count_earlier(self, decision: Sequence[Entry]) -> None:
        so_far = self.earlier.get(self._rules) or EarlierRules(self._rules, decision[0].position, last=0, decisions=0)
        self.earlier[self._rules] = replace(so_far, last=decision[-1].position, decisions=so_far.decisions + 1)

    def notes(self) -> list[str]:
        earlier = [
            f"The decisions at positions {each.first} to {each.last} were made under rules version {each.version}, "
            f"and were not decided again. To check them, run `latchlog export --until {each.last} FILE`, "
            "and then `latchlog replay --export FILE` with the release that made them."
            for each in self.earlier.values()
        ]
        other_data = [
            f"The engine started at position {position} used {versions}, which can explain a difference."
            for versions, position in self._other_data.items()
        ]
        return earlier + other_data

    def _note_other_data(self, start: EngineStarted) -> None:
        other = ", ".join(
            f"{name} {start.versions.get(name, '?')} (here {ours})"
            for name, ours in self._data.items()
            if start.versions.get(name) != ours
        )
        if other and len(self._other_data) < MOST_NOTES:
            self._other_data.setdefault(other, start.position)
