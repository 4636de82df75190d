"""Commands in their text form, such as `$JOB:KILL,,,Load`.

The text is split before tokens are resolved, so no token's value can shift a field.
"""

import re
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any, NamedTuple

from latchlog.engine.model.commands import COMMAND_TYPES, Command, IncrementProperty
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import Refused, suggestion
from latchlog.engine.rules.text.tokens import TOKEN, has_tokens, resolve_date
from latchlog.engine.rules.text.unsupported import INSTEAD_OF

_NO_DEFINITIONS = Definitions()
_ANY_DAY = date(2000, 1, 1)
_LEVELS = {spelling: level for level in ("info", "warning", "error") for spelling in (level, level[0])}


def date_problem(text: str) -> str | None:
    """Says why `text` can't stand in a command's date field."""
    if not has_tokens(text):
        try:
            resolve_date(text, _NO_DEFINITIONS, _ANY_DAY)
        except Refused as error:
            return str(error)
    return None


def _masked(text: str) -> str:
    return TOKEN.sub(lambda token: "_" * len(token[0]), text)


def _split(text: str, separator: str, most: int = -1) -> list[str]:
    """Like `str.split`, but blind to separators inside tokens."""
    pieces = []
    start = 0
    for piece in _masked(text).split(separator, most):
        pieces.append(text[start : start + len(piece)].strip())
        start += len(piece) + 1
    return pieces


def _date(text: str) -> str:
    if problem := date_problem(text):
        raise ValueError(problem)
    return text.upper() if text.isalpha() else text


def _job(text: str) -> int | str:
    return int(text) if re.fullmatch(r"[1-9][0-9]{0,17}", text) else text


def _list(text: str) -> tuple[str, ...]:
    return tuple(filter(None, _split(text, ";")))


def _dates(text: str) -> tuple[str, ...]:
    return tuple(map(_date, _list(text)))


def _recipients(text: str) -> str | tuple[str, ...]:
    recipients = _list(text)
    return recipients[0] if len(recipients) == 1 else recipients


def _parameters(text: str) -> dict[str, str]:
    parameters = {}
    for pair in _list(text):
        name, *value = _split(pair, "=", 1)
        if not name or not value:
            raise ValueError(f"{pair[:80]!r} is not NAME=value; separate parameters with semicolons")
        if name in parameters:
            raise ValueError(f"{name[:80]!r} is given twice")
        parameters[name] = value[0]
    return parameters


def _level(text: str) -> str:
    if text.lower() not in _LEVELS:
        raise ValueError(f"{text[:80]!r} is not I, W or E")
    return _LEVELS[text.lower()]


def _number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise ValueError(f"{text[:80]!r} is not a whole number; write digits only")
    return int(text)


def _minutes(text: str) -> timedelta:
    return timedelta(minutes=_number(text[1:] if text[0] in "+-" else text)) * (-1 if text[0] == "-" else 1)


def _threshold(text: str) -> str:
    unsigned = text[1:] if text[0] in "+-" else text
    if not has_tokens(unsigned):
        _number(unsigned)
    return text


def _one_of(**meanings: object) -> Callable[[str], object]:
    def read(text: str) -> object:
        if text.upper() not in meanings:
            raise ValueError(f"{text[:80]!r} is not {' or '.join(meanings)}")
        return meanings[text.upper()]

    return read


_yes_or_no = _one_of(Y=True, N=False)


def _unsupported(advice: str, *, unless: str = "") -> Callable[[str], None]:
    """Reads a field that must be left blank, or say `unless`. Its text is not repeated, as it may be a password."""

    def read(text: str) -> None:
        if text.upper() != unless:
            raise ValueError(f"{advice}; leave it blank")

    return read


def _is_flag(piece: str) -> bool:
    return piece.upper() in ("Y", "N")


def _flags_after(pieces: list[str]) -> int:
    """How many of the pieces that follow a list of parameters are fields, and not part of its last value."""
    return next((len(pieces) - index for index, piece in enumerate(pieces) if not piece or _is_flag(piece)), 0)


def _ending_in_a_flag(count: int) -> Callable[[list[str]], int]:
    """The last pieces of a message are fields only if all `count` of them are there, down to the Y or N."""
    return lambda pieces: count if len(pieces) >= count and _is_flag(pieces[-1]) else 0


def _after_a_mail(pieces: list[str]) -> int:
    ends_in_a_network_path = bool(pieces) and pieces[-1].startswith("\\\\")
    return _ending_in_a_flag(2)(pieces) or int(ends_in_a_network_path)


class _Field(NamedTuple):
    """One that is read as None sets nothing. If it `takes_commas`, `fields_after` says where its text ends."""

    name: str
    read: Callable[[str], object] = str
    required: bool = False
    takes_commas: bool = False
    fields_after: Callable[[list[str]], int] = lambda pieces: 0


class _Form(NamedTuple):
    type: str
    fields: tuple[_Field, ...]
    preset: dict[str, object] = {}


_EVENT = (_Field("event", required=True), _Field("key"), _Field("comment", takes_commas=True))
_RUN = (_Field("date", _date), _Field("workflow"))
_JOB = (*_RUN, _Field("job", _job))
_SUBMIT = (
    *(*_RUN, _Field("job"), _Field("frequency")),
    _Field("parameters", _parameters, takes_commas=True, fields_after=_flags_after),
    _Field("alone_if_closed", _yes_or_no),
    _Field("exceptions", _unsupported("a job has no exceptions to apply, but job.submit takes a profile", unless="N")),
)
_RESTART = (
    *_JOB,
    _Field("start", _yes_or_no),
    _Field("step", _unsupported("use job.restart with from_failed, which leaves out what has succeeded")),
)
_RESCHEDULE = (*_JOB, _Field("since", _one_of(T="end", S="start", N="now")), _Field("delay", _minutes, required=True))
_HOLIDAYS = (_Field("calendar", required=True), _Field("dates", _dates, required=True))
_BUILD = (
    *_RUN,
    _Field("log_file", _unsupported("a build is recorded in the engine's log")),
    _Field("force", _yes_or_no),
    _Field("properties", _parameters),
    _Field("instance", _unsupported("a workflow has no named instances, but workflow.build takes a key")),
)
# No header is put before a message, so there is none to leave out.
_NO_PREFIX = _Field("no_prefix", lambda text: None)
_TEXT = _Field("text", required=True, takes_commas=True)
_PROPERTY = _Field("name", required=True)
_EMAIL = (_Field("to", _recipients, required=True), _Field("cc", _list), _Field("bcc", _list), _Field("subject"))
_JOB_ACTIONS = {
    **{action.upper(): action for action in ("hold", "release", "start", "cancel", "skip", "kill", "review")},
    "GOOD": "mark_ok",
    "BAD": "mark_failed",
    "FIXED": "fix",
}
_FORMS = {
    "$EVENT:RAISE": _Form("event.raise", _EVENT),
    "$EVENT:CLEAR": _Form("event.clear", _EVENT),
    "$JOB:ADD": _Form("job.submit", _SUBMIT, {"job": "", "workflow": ""}),
    "$JOB:ADDHLD": _Form("job.submit", _SUBMIT, {"job": "", "workflow": "", "hold": True}),
    **{f"$JOB:{word}": _Form(f"job.{action}", _JOB) for word, action in _JOB_ACTIONS.items()},
    "$JOB:RESTART": _Form("job.restart", _RESTART),
    "$JOB:RESTARTHLD": _Form("job.restart", _RESTART, {"hold": True}),
    "$JOB:RESCHEDULE": _Form("job.reschedule", _RESCHEDULE),
    "$JOB:RESCHEDHLD": _Form("job.reschedule", _RESCHEDULE, {"hold": True}),
    "$JOB:PRIORITY": _Form("job.set_priority", (*_JOB, _Field("priority", _number, required=True))),
    **{f"$SCHEDULE:{verb.upper()}": _Form(f"workflow.{verb}", _RUN) for verb in ("hold", "release", "cancel")},
    "$SCHEDULE:BUILD": _Form("workflow.build", _BUILD),
    "$SCHEDULE:BUILDHLD": _Form("workflow.build", _BUILD, {"hold": True}),
    **dict.fromkeys(
        ("$PROPERTY:SET", "$PROPERTY:ADD"), _Form("property.set", (_PROPERTY, _Field("value")), {"value": ""})
    ),
    **dict.fromkeys(("$PROPERTY:DELETE", "$THRESHOLD:DEL"), _Form("property.delete", (_PROPERTY,))),
    "$THRESHOLD:SET": _Form("property.set", (_PROPERTY, _Field("value", _threshold, required=True))),
    "$RESOURCE:SET": _Form(
        "resource.set_capacity", (_Field("resource", required=True), _Field("capacity", _number, required=True))
    ),
    "$CALENDAR:ADD": _Form("calendar.add", _HOLIDAYS),
    "$CALENDAR:DEL": _Form("calendar.remove", _HOLIDAYS),
    "$MACHINE:STATUS": _Form(
        "agent.hold",
        (
            _Field("agent", required=True),
            _Field("type", _one_of(U="agent.release", D="agent.hold", L="agent.hold"), required=True),
        ),
    ),
    "$CONSOLE:DISPLAY": _Form("message", (_TEXT,)),
    "$NOTIFY:LOG": _Form(
        "message",
        (
            _Field("level", _level),
            _Field("code"),
            _TEXT._replace(fields_after=_ending_in_a_flag(2)),
            _Field("comment"),
            _NO_PREFIX,
        ),
    ),
    "$NOTIFY:EMAIL": _Form(
        "notify",
        (
            *_EMAIL,
            _Field("text", takes_commas=True, fields_after=_after_a_mail),
            _Field("attachments", _unsupported("no file can be attached, but a job's notify can send its output")),
            _NO_PREFIX,
        ),
    ),
    "$NOTIFY:TEXTMSG": _Form("notify", (_EMAIL[0], _TEXT._replace(fields_after=_ending_in_a_flag(1)), _NO_PREFIX)),
}


def parse_text_command(text: str) -> Command:
    """Reads a text command, or raises `Refused` naming the field at fault.

    Tokens stay as written. Fields left off the end are blank.
    """
    word, _, rest = text.strip().partition(",")
    word = word.strip().upper()
    form = _FORMS.get(word)
    if word in INSTEAD_OF:
        raise Refused("invalid", f"{word} is not supported: {INSTEAD_OF[word]}")
    if form is None:
        hint = suggestion(word, _FORMS) or "; a command reads like $JOB:KILL,,,Load"
        raise Refused("invalid", f"{word[:80]!r} is not a command{hint}" if word else f"the command is blank{hint}")
    usage = ",".join([word, *(field.name for field in form.fields)])
    last = form.fields[-1]
    pieces = _pieces(rest, form.fields)
    if len(pieces) > len(form.fields):
        raise Refused("invalid", f"remove the comma from the {last.name} field, or one before it: the form is {usage}")
    values: dict[str, Any] = dict(form.preset)
    for field, piece in zip(form.fields, pieces + [""] * len(form.fields), strict=False):
        try:
            if piece and (value := field.read(piece)) is not None:
                values[field.name] = value
            elif field.required:
                raise ValueError("it is blank")
        except ValueError as error:
            raise Refused("invalid", f"the {field.name} field of {usage}: {error}") from None
    if word == "$THRESHOLD:SET" and values["value"][0] in "+-":
        return IncrementProperty(values["name"], by=values["value"])
    if form.type == "job.reschedule" and pieces[-1][0] in "+-":
        values["since"] = "due"
    return COMMAND_TYPES[values.pop("type", form.type)](**values)


def _pieces(text: str, fields: tuple[_Field, ...]) -> list[str]:
    """The text of each field."""
    pieces = _split(text, ",")
    for index, field in enumerate(fields[: len(pieces)]):
        if field.takes_commas:
            rest = _split(text, ",", index)[index]
            count = field.fields_after(pieces[index + 1 :])
            own = _masked(rest).rsplit(",", count)[0]
            return [*pieces[:index], rest[: len(own)].strip(), *pieces[len(pieces) - count :]]
    return pieces
