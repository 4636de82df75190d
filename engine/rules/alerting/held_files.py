"""The `file_repeated` alert, which is open while an operator has to choose between an event's files."""

from latchlog.engine.rules.alerting.alerts import alert
from latchlog.engine.rules.decision import Decision

REPEATED = "file_repeated"


def alert_held(d: Decision, event: str, id: int, cause: str) -> None:
    text = (
        f"{cause}; later files wait until you load it as a correction, drop it or release it: "
        f"`latchlog why {id}` gives the commands"
    )
    alert(d, REPEATED, repeat_subject(event, None), text, about=f"events.{event}")


def repeat_subject(event: str, key: str | None) -> str:
    return f"repeated:{event},{key}" if key else f"repeated:{event}"
