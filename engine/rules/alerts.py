"""Alerts, messages and notifications."""

from collections.abc import Iterable

from latchlog.engine.model.commands import AcknowledgeAlert, Message, Notify
from latchlog.engine.model.definitions import EMAIL_TARGET
from latchlog.engine.model.entries import (
    AlertClosed,
    AlertRaised,
    MessagePosted,
    NotificationEnded,
    NotificationRequested,
    TroubleReported,
)
from latchlog.engine.model.errors import Refused, unknown
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.text.scope import Scope
from latchlog.engine.rules.text.tokens import expand
from latchlog.engine.rules.time.days import business_date

UNSENT = "notification_failed"


def alert(d: Decision, kind: str, subject: str, text: str) -> None:
    """Raises an alert, unless one of that kind is open on the subject."""
    if kind in d.state.alerted.get(subject, ()):
        return
    d.emit(AlertRaised, kind, subject, text)
    # Sending word of a failure to send would go round in circles.
    if kind != UNSENT:
        notify(d, d.state.definitions.alerts, f"Latchlog alert: {kind.replace('_', ' ')}", text)


def resolve(d: Decision, subject: str, kind: str | None = None) -> None:
    """Closes the subject's alerts, or the one of that kind, because the cause has ended."""
    for open_kind, id in list(d.state.alerted.get(subject, {}).items()):
        if kind is None or kind == open_kind:
            d.emit(AlertClosed, id)


def notify(
    d: Decision,
    targets: Iterable[str],
    subject: str,
    text: str,
    to: tuple[str, ...] = (),
    cc: tuple[str, ...] = (),
    bcc: tuple[str, ...] = (),
) -> None:
    definitions = d.state.definitions
    for target in targets:
        if target not in definitions.targets:
            alert(d, UNSENT, f"target:{target}", f"{subject!r} was not sent: the target {target!r} is gone")
            continue
        # No job is in scope, so that a parameter can never redirect a target.
        url = expand(definitions.targets[target], Scope(d.state, d.now, business_date(definitions, d.now)))
        if url.unresolved:
            missing = ", ".join(url.unresolved)
            alert(d, UNSENT, f"target:{target}", f"{subject!r} was not sent to {target!r}: {missing} is not set")
        else:
            d.emit(NotificationRequested, target, url.text, subject, text=text, to=to, cc=cc, bcc=bcc)


def send_notification(d: Decision, command: Notify) -> None:
    targets = d.state.definitions.targets
    recipients = (command.to,) if isinstance(command.to, str) else command.to
    addresses = tuple(name for name in recipients if name not in targets and "@" in name)
    names = [name for name in recipients if name not in addresses]
    by_mail = bool(addresses or command.cc or command.bcc)
    if not recipients:
        raise Refused("invalid", "say whom to notify: a target's name or an e-mail address")
    if by_mail and EMAIL_TARGET not in targets:
        raise Refused("not_found", f"sending to an e-mail address needs a target named {EMAIL_TARGET!r}")
    for name in names:
        if name not in targets:
            raise unknown("target", name, targets)
    d.accept(command)
    notify(d, names, command.subject, command.text)
    if by_mail:
        notify(d, [EMAIL_TARGET], command.subject, command.text, addresses, command.cc, command.bcc)


def notification_ended(d: Decision, report: NotificationEnded) -> None:
    asked = d.state.notifications.get(report.id)
    if asked is None:
        return
    d.admit(report)
    if report.error is not None:
        text = f"{asked.subject!r} could not be sent to {asked.target!r}: {report.error}"
        alert(d, UNSENT, f"target:{asked.target}", text)


def post_message(d: Decision, command: Message) -> None:
    d.accept(command)
    d.act(MessagePosted, command.text, command.level, command.code)


def acknowledge(d: Decision, command: AcknowledgeAlert) -> None:
    if command.id not in d.state.alerts:
        raise Refused("not_found", f"there is no open alert {command.id}")
    d.accept(command)
    d.act(AlertClosed, command.id, acknowledged=True)


def external_alert_changed(d: Decision, report: TroubleReported) -> None:
    is_open = report.kind in d.state.alerted.get(report.subject, ())
    if is_open is (report.text is not None):
        return
    d.admit(report)
    if report.text is None:
        resolve(d, report.subject, report.kind)
    else:
        alert(d, report.kind, report.subject, report.text)
