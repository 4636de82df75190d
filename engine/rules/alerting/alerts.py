"""Alerts, messages and notifications.

Every alert is in the log at once, but messages are paced for each kind and definition. The first goes out at once.
Causes that come in the quiet span after it share one message at its end, and that span doubles for as long as they keep
coming. It is short again once an alert has closed, and an acknowledgement ends it.
"""

from collections.abc import Iterable
from datetime import timedelta

from latchlog.engine.model.commands import AcknowledgeAlert, Message, Notify
from latchlog.engine.model.definitions import EMAIL_TARGET
from latchlog.engine.model.entries import (
    AlertClosed,
    AlertRaised,
    AlertsAnnounced,
    MessagePosted,
    NotificationEnded,
    NotificationRequested,
    TimerSet,
    TroubleReported,
)
from latchlog.engine.model.errors import Refused, unknown
from latchlog.engine.model.records import OutputTail
from latchlog.engine.rules.alerting.labels import labels_of
from latchlog.engine.rules.alerting.watched_paths import about_path
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.text.scope import Scope
from latchlog.engine.rules.text.tokens import expand
from latchlog.engine.rules.time.days import business_date
from latchlog.projections.alerts import topic_of

UNSENT = "notification_failed"

FIRST_QUIET = timedelta(minutes=5)
LONGEST_QUIET = timedelta(hours=2)
MOST_CAUSES_TOLD = 20


def alert(d: Decision, kind: str, subject: str, text: str, *, about: str | None = None) -> None:
    """Raises an alert, unless one of that kind is open on the subject. `about` names a definition, like `jobs.Load`."""
    if kind in d.state.alerted.get(subject, ()):
        return
    raised = open_alert(d, kind, subject, text, about=about)
    # Sending word of a failure to send would go round in circles.
    if kind != UNSENT:
        announce(d, raised, text)


def open_alert(
    d: Decision, kind: str, subject: str, text: str, *, about: str | None, first_cause: str | None = None
) -> AlertRaised:
    """Logs an alert, and leaves it to the caller to `announce` it."""
    labels = labels_of(d.state.definitions, about)
    return d.emit(AlertRaised, kind, subject, text, about, item=first_cause, owner=labels.owner, tags=labels.tags)


def put_off_messages(d: Decision, kind: str, about: str, span: timedelta) -> None:
    """Begins a quiet span, so that a cause which ends within it is never told. One that has causes to tell goes on."""
    topic = f"{kind},{about}"
    last = d.state.announcements.get(topic)
    if d.state.definitions.alerts and not (last and last.untold):
        d.emit(AlertsAnnounced, topic, count=0, quiet_until=d.now + span)


def announce(d: Decision, raised: AlertRaised, text: str) -> None:
    """Tells the `alerts` targets of an alert's new cause: now, or with any others when the quiet span ends."""
    targets = d.state.definitions.alerts
    if raised.about is None:
        notify(d, targets, _heading(raised.kind), text)
        return
    topic = topic_of(raised)
    last = d.state.announcements.get(topic)
    if last is None:
        if targets:
            _send_announcement(d, topic, [text], FIRST_QUIET)
        return
    due = last.time + (min(last.quiet, FIRST_QUIET) if last.closed_since else last.quiet)
    if last.acknowledged_since or not last.time <= d.now < due:
        announce_untold(d, topic)
    elif d.state.timers.due("announce", topic) != due:
        d.emit(TimerSet, "announce", topic, due=due)


def announce_untold(d: Decision, topic: str) -> None:
    last = d.state.announcements[topic]
    if last.untold:
        goes_on = not last.closed_since and d.now - last.time <= 2 * LONGEST_QUIET
        quiet = min(2 * last.quiet, LONGEST_QUIET) if goes_on else FIRST_QUIET
        _send_announcement(d, topic, list(dict.fromkeys(last.untold.values())), quiet)


def _send_announcement(d: Decision, topic: str, texts: list[str], quiet: timedelta) -> None:
    kind, _, about = topic.partition(",")
    lines = texts[:MOST_CAUSES_TOLD]
    if len(texts) > len(lines):
        lines.append(f"and {len(texts) - len(lines):,} more")
    if labels := labels_of(d.state.definitions, about).lines():
        lines += ["", *labels]
    count = f" ({len(texts):,} times)" if len(texts) > 1 else ""
    d.emit(AlertsAnnounced, topic, count=len(texts), quiet_until=d.now + quiet)
    notify(d, d.state.definitions.alerts, f"{_heading(kind)}: {about.partition('.')[2]}{count}", "\n".join(lines))


def _heading(kind: str) -> str:
    return f"Latchlog alert: {kind.replace('_', ' ')}"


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
    output: tuple[OutputTail, ...] = (),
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
            d.emit(NotificationRequested, target, url.text, subject, text=text, to=to, cc=cc, bcc=bcc, output=output)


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
        alert(d, report.kind, report.subject, report.text, about=about_path(d.state.definitions, report.subject))
