"""Commands in their text form, such as `$JOB:KILL,,,Load`.

The text is split before tokens are resolved, so no token's value can shift a field.
"""

import re
from collections.abc import Callable
from datetime import date
from typing import Any, NamedTuple

from latchlog.engine.model.commands import COMMAND_TYPES, Command
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import Refused, suggestion
from latchlog.engine.rules.text.tokens import TOKEN, has_tokens, resolve_date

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


def _split(text: str, separator: str, most: int = -1) -> list[str]:
    """Like `str.split`, but blind to separators inside tokens."""
    masked = TOKEN.sub(lambda token: "_" * len(token[0]), text)
    pieces = []
    start = 0
    for piece in masked.split(separator, most):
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


class _Field(NamedTuple):
    name: str
    read: Callable[[str], object] = str
    required: bool = False
    takes_commas: bool = False


class _Form(NamedTuple):
    type: str
    fields: tuple[_Field, ...]
    preset: dict[str, object] = {}


_EVENT = (_Field("event", required=True), _Field("key"), _Field("comment", takes_commas=True))
_RUN = (_Field("date", _date), _Field("workflow"))
_SUBMIT = (*_RUN, _Field("job"), _Field("frequency"), _Field("parameters", _parameters, takes_commas=True))
_TEXT = _Field("text", required=True, takes_commas=True)
_PROPERTY = _Field("name", required=True)
_EMAIL = (_Field("to", _recipients, required=True), _Field("cc", _list), _Field("bcc", _list), _Field("subject"))
_JOB_ACTIONS = {
    **{
        action.upper(): action for action in ("hold", "release", "start", "cancel", "skip", "kill", "restart", "review")
    },
    "GOOD": "mark_ok",
    "BAD": "mark_failed",
    "FIXED": "fix",
}
_FORMS = {
    "$EVENT:RAISE": _Form("event.raise", _EVENT),
    "$EVENT:CLEAR": _Form("event.clear", _EVENT),
    "$JOB:ADD": _Form("job.submit", _SUBMIT, {"job": "", "workflow": ""}),
    "$JOB:ADDHLD": _Form("job.submit", _SUBMIT, {"job": "", "workflow": "", "hold": True}),
    **{f"$JOB:{word}": _Form(f"job.{action}", (*_RUN, _Field("job", _job))) for word, action in _JOB_ACTIONS.items()},
    **{f"$SCHEDULE:{verb.upper()}": _Form(f"workflow.{verb}", _RUN) for verb in ("build", "hold", "release", "cancel")},
    "$SCHEDULE:BUILDHLD": _Form("workflow.build", _RUN, {"hold": True}),
    "$PROPERTY:SET": _Form("property.set", (_PROPERTY, _Field("value")), {"value": ""}),
    "$PROPERTY:DELETE": _Form("property.delete", (_PROPERTY,)),
    "$CONSOLE:DISPLAY": _Form("message", (_TEXT,)),
    "$NOTIFY:LOG": _Form("message", (_Field("level", _level), _Field("code"), _TEXT)),
    "$NOTIFY:EMAIL": _Form("notify", (*_EMAIL, _Field("text", takes_commas=True))),
}


def parse_text_command(text: str) -> Command:
    """Reads a text command, or raises `Refused` naming the field at fault.

    Tokens stay as written. Fields left off the end are blank.
    """
    word, _, rest = text.strip().partition(",")
    word = word.strip().upper()
    form = _FORMS.get(word)
    if form is None:
        hint = suggestion(word, _FORMS) or "; a command reads like $JOB:KILL,,,Load"
        raise Refused("invalid", f"{word[:80]!r} is not a command{hint}" if word else f"the command is blank{hint}")
    usage = ",".join([word, *(field.name for field in form.fields)])
    last = form.fields[-1]
    pieces = _split(rest, ",", len(form.fields) - 1 if last.takes_commas else len(form.fields))
    if len(pieces) > len(form.fields):
        raise Refused("invalid", f"remove the comma from the {last.name} field, or one before it: the form is {usage}")
    values: dict[str, Any] = dict(form.preset)
    for field, piece in zip(form.fields, pieces + [""] * len(form.fields), strict=False):
        try:
            if piece:
                values[field.name] = field.read(piece)
            elif field.required:
                raise ValueError("it is blank")
        except ValueError as error:
            raise Refused("invalid", f"the {field.name} field of {usage}: {error}") from None
    return COMMAND_TYPES[form.type](**values)
