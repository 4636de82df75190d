"""Targets, alerts and streams. No message here repeats a URL, which may hold a password."""

import re
from fnmatch import fnmatchcase

from latchlog.engine.model.definitions import Stream
from latchlog.engine.model.entries import ENGINE, ENTRY_TYPES
from latchlog.engine.rules.checks.checker import Checker
from latchlog.engine.rules.text.tokens import TOKEN
from latchlog.engine.rules.text.walking import KeyPath

# Stands for a token while a URL is looked at.
_MASK = "\0"
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*)://(.?)", re.IGNORECASE)
# After the user's name, a colon that isn't a port's starts the password.
_PASSWORDS = (
    re.compile(r"://[^/:?#\[]*:(?![0-9\0]+[/?#])([^@]*)@"),
    re.compile(r"[?&;](?:pass|passwd|password|pwd)=([^&;#]*)", re.IGNORECASE),
)
_NATS_SCHEMES = ("nats", "tls", "ws", "wss")
_BETWEEN_URLS = re.compile(r",\s*(?=[a-z]+://)", re.IGNORECASE)
_WORD = r"[^\s\x00-\x1f.*>]+"
_SUBJECT = re.compile(rf"({_WORD}\.)*{_WORD}")
_FILTER = re.compile(rf"(({_WORD}|\*)\.)*({_WORD}|[*>])")
WEB_SCHEMES = ("http", "https")
_USE_A_SECRET = "which would enter the log; store it as a secret property and write its token, like [[MyPassword]]"


def check_url(checker: Checker, path: KeyPath, url: str, schemes: tuple[str, ...] = ()) -> None:
    checker.tokens(path, url)
    masked = TOKEN.sub(_MASK, url)
    start = _SCHEME.match(masked)
    if not masked.startswith(_MASK) and not (start and (not schemes or (start[1].lower() in schemes and start[2]))):
        wanted = " or ".join(f"{scheme}://" for scheme in schemes) or "its service, such as mailto://"
        checker.error(path, f"must be a URL that starts with {wanted}")
    if any(password.strip(_MASK) for pattern in _PASSWORDS for password in pattern.findall(masked)):
        checker.error(path, f"the URL holds a literal password, {_USE_A_SECRET}")


def listed_urls(text: str) -> list[str]:
    """The URLs in a list with commas. A comma in a password, or between the hosts of one URL, splits nothing."""
    return _BETWEEN_URLS.split(text)


def check_deliveries(checker: Checker) -> None:
    definitions = checker.definitions
    for name, url in definitions.targets.items():
        check_url(checker, ("targets", name), url)
    for index, target in enumerate(definitions.alerts):
        checker.known(("alerts", index), "target", target, definitions.targets)
    for name, stream in definitions.streams.items():
        _check_stream(checker, ("streams", name), stream)
    users: dict[object, str] = {}
    for name, stream in definitions.streams.items():
        if (
            stream.subject
            and (first := users.setdefault((stream.nats, stream.subject, stream.direction), name)) != name
        ):
            checker.error(("streams", name, "subject"), f"the stream {first!r} has it too; give each its own")


def _check_stream(checker: Checker, path: KeyPath, stream: Stream) -> None:
    checker.one_of(path, webhook=stream.webhook, nats=stream.nats)
    if stream.webhook is not None:
        check_url(checker, (*path, "webhook"), stream.webhook, WEB_SCHEMES)
    for url in listed_urls(stream.nats) if stream.nats is not None else ():
        check_url(checker, (*path, "nats"), url, _NATS_SCHEMES)
        if re.search(r"://[^/:@\0]+@", TOKEN.sub(_MASK, url)):
            checker.error((*path, "nats"), f"the URL holds a literal access token, {_USE_A_SECRET}")
    if stream.secret is not None:
        checker.tokens((*path, "secret"), stream.secret)
        if stream.webhook is None:
            checker.error((*path, "secret"), "only a webhook is signed; remove it")
        elif not TOKEN.fullmatch(stream.secret):
            checker.error((*path, "secret"), f"is a literal key, {_USE_A_SECRET}")
    _check_subject(checker, path, stream)
    _check_direction(checker, path, stream)
    for index, pattern in enumerate(stream.types):
        if not any(fnmatchcase(entry_type, pattern) for entry_type in ENTRY_TYPES):
            hint = checker.suggestion(pattern, ENTRY_TYPES) or "; write one like job.* or event.raised"
            checker.error((*path, "types", index), f"{pattern[:80]!r} matches no type of entry{hint}")


def _check_subject(checker: Checker, path: KeyPath, stream: Stream) -> None:
    if stream.subject is None:
        if stream.nats is not None:
            checker.error(path, "a nats stream needs a subject, such as latchlog.entries")
    elif stream.nats is None:
        checker.error((*path, "subject"), "only a nats stream has a subject; remove it")
    elif TOKEN.search(stream.subject):
        checker.error((*path, "subject"), "tokens are not resolved in a subject; write it out")
    elif not (_FILTER if stream.is_inbound else _SUBJECT).fullmatch(stream.subject):
        rule = "each perhaps * and the last perhaps >" if stream.is_inbound else "with no space or wildcard"
        checker.error((*path, "subject"), f"must be words joined by dots, {rule}")


def _check_direction(checker: Checker, path: KeyPath, stream: Stream) -> None:
    if not stream.is_inbound:
        for key in ("actor", "scope"):
            if getattr(stream, key):
                checker.error((*path, key), "belongs to raises that come in; remove it, or add `direction: in`")
        return
    if stream.webhook is not None:
        checker.error((*path, "direction"), "only nats brings raises in; over HTTP, post them to /v1/cloudevents")
    if stream.types:
        checker.error((*path, "types"), "filters entries that go out; `scope` says which events may come in")
    if stream.actor is None or stream.actor == ENGINE:
        checker.error(path, f"needs an actor, other than {ENGINE}, in whose name its raises are logged")
    else:
        checker.name((*path, "actor"), stream.actor)
    if not stream.scope:
        checker.error(path, 'needs a scope: globs on the events it may raise, such as "Orders.*" or "*"')
    for index, pattern in enumerate(stream.scope):
        if not any(fnmatchcase(event, pattern) for event in checker.definitions.events):
            hint = checker.suggestion(pattern, checker.definitions.events)
            checker.error((*path, "scope", index), f"{pattern[:80]!r} matches no event{hint}")
