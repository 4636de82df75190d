"""Conditions, written in CEL.

Each reference to a parameter, property or job field is rewritten as a function call before it is compiled. So only
what an expression really reads is looked up and recorded, and a secret never gets as far as the evaluator.
Calls that name a time zone are rewritten too, since the evaluator would read the system's zone files.
"""

import re
from collections.abc import Callable, Collection
from contextvars import ContextVar
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

from latchlog.engine.model.definitions import Definitions, JobDefinition, WorkflowDefinition
from latchlog.engine.model.errors import Refused, Unavailable, suggestion, unknown
from latchlog.engine.model.records import NO_KEY, Job, Secret
from latchlog.engine.model.statuses import Status
from latchlog.engine.rules.text.known_results import Read, recall, remember
from latchlog.engine.rules.text.results import read_result
from latchlog.engine.rules.text.scope import Scope
from latchlog.engine.rules.text.tokens import global_or_run_property
from latchlog.engine.rules.time.date_keys import stored_key
from latchlog.engine.rules.time.windows import is_open
from latchlog.engine.rules.time.zones import local_time, zone, zone_problem

if TYPE_CHECKING:
    from cel_expr_python import cel  # type: ignore[import-untyped]

NO_EVALUATOR = (
    "expressions need the package cel-expr-python, which is not installed; "
    "it exists for CPython 3.11 to 3.14, on macOS and on Linux with glibc"
)


class Evaluation(Struct, frozen=True, gc=False):
    """The outcome of an expression: a `result` or an `error`, and the `values` that it read."""

    result: bool | None = None
    error: str | None = None
    values: dict[str, Any] = {}


# Each field's CEL type, with `?` where it may be null.
_JOB_FIELDS: dict[str, tuple[str, Callable[[Job], object]]] = {
    "id": ("INT", lambda job: job.id),
    "name": ("STRING", lambda job: job.definition),
    "status": ("STRING", lambda job: job.status.value),
    "exit_code": ("INT?", lambda job: job.exit_code),
    "description": ("STRING", lambda job: job.description),
    "attempt": ("INT", lambda job: job.attempt),
    "key": ("STRING", lambda job: job.key),
    "date": ("STRING", lambda job: job.date.isoformat()),
    "frequency": ("STRING?", lambda job: job.frequency),
    "workflow": ("STRING?", lambda job: job.workflow),
    "profile": ("STRING?", lambda job: job.profile),
    "queue": ("STRING", lambda job: job.spec.queue),
    "priority": ("INT", lambda job: job.spec.priority),
    "overran": ("BOOL", lambda job: job.overran),
    "requested": ("TIMESTAMP", lambda job: job.requested),
    "started_at": ("TIMESTAMP?", lambda job: job.started_at),
    "ended_at": ("TIMESTAMP?", lambda job: job.ended_at),
}


def _parameter(scope: Scope, name: str) -> str:
    if name not in scope.parameters:
        raise unknown("parameter", name, scope.parameters)
    return scope.parameters[name]


def _property(scope: Scope, name: str) -> str:
    value = global_or_run_property(name, scope)
    if value is None:
        raise unknown(
            "property", name, filter(scope.may_read, [*scope.state.properties, *scope.state.definitions.properties])
        )
    if isinstance(value, Secret):
        raise Refused("denied", f"the property {name!r} is a secret, which an expression can't read")
    return value


def _job_field(name: str, scope: Scope) -> object:
    if scope.job is None:
        raise Refused("invalid", f"there is no job here to read job.{name} from")
    return _JOB_FIELDS[name][1](scope.job)


def _queue_key(scope: Scope, name: str, key: str | None) -> str:
    if name not in scope.state.events:
        raise unknown("event", name, scope.state.events)
    if not scope.state.events[name].spec.keyed:
        if key is not None:
            raise Refused("invalid", f"the event {name!r} isn't keyed; leave out the key")
        return NO_KEY
    if key is not None:
        return stored_key(scope.state.definitions, name, key)
    holder = scope.job or scope.run or scope.event
    return (holder.key if holder else None) or scope.date.isoformat()


def _is_raised(scope: Scope, name: str, key: str | None = None) -> bool:
    return _queue_key(scope, name, key) in scope.state.events[name].raised


def _pending_count(scope: Scope, name: str, key: str | None = None) -> int:
    key = _queue_key(scope, name, key)
    return len(scope.state.events[name].pending.get(key, ()))


def _is_window_open(scope: Scope, name: str) -> bool:
    if name not in scope.state.definitions.windows:
        raise unknown("window", name, scope.state.definitions.windows)
    return is_open(scope.state.definitions, name, scope.now)


def _result(scope: Scope, job: str, name: str | None = None) -> object:
    value = read_result(scope, job, name)
    if value is None:
        raise Refused("not_found", f"{job!r} has no result here" + ("" if name is None else f" named {name!r}"))
    return value


class _Function(NamedTuple):
    """A function for expressions to call, with a number of text arguments that is one of `arities`.

    `label` formats the key under which a call is recorded. Without one, that is the call as written.
    """

    read: Callable[..., object]
    returns: str
    arities: tuple[int, ...]
    label: str | None = None


_PUBLIC = {
    "Event.isEventRaised": _Function(_is_raised, "BOOL", (1, 2)),
    "Event.pendingCount": _Function(_pending_count, "INT", (1, 2)),
    "Result.get": _Function(_result, "DYN", (1, 2)),
    "Result.has": _Function(lambda scope, *names: read_result(scope, *names) is not None, "BOOL", (1, 2)),
    "Time.now": _Function(lambda scope: scope.now, "TIMESTAMP", (0,)),
    "Time.isTimeWindowOpenNow": _Function(_is_window_open, "BOOL", (1,)),
}
_FUNCTIONS = {
    **_PUBLIC,
    "_parameters": _Function(_parameter, "STRING", (1,), "parameters.{0}"),
    "_properties": _Function(_property, "STRING", (1,), "properties.{0}"),
    "_has_parameters": _Function(lambda scope, name: name in scope.parameters, "BOOL", (1,), "has(parameters.{0})"),
    "_has_properties": _Function(
        lambda scope, name: global_or_run_property(name, scope) is not None, "BOOL", (1,), "has(properties.{0})"
    ),
    **{
        f"_job_{name}": _Function(partial(_job_field, name), returns, (0,), f"job.{name}")
        for name, (returns, _) in _JOB_FIELDS.items()
    },
}

# A time is seldom read twice, and a result can be of any type and size.
_RECURRING_TYPES = frozenset({"BOOL", "INT", "INT?", "STRING", "STRING?"})

# What CEL can read from a time in a given zone. It counts months and days from 0, but for `getDate`.
_TIME_PARTS: dict[str, Callable[[datetime], int]] = {
    "getFullYear": lambda moment: moment.year,
    "getMonth": lambda moment: moment.month - 1,
    "getDate": lambda moment: moment.day,
    "getDayOfMonth": lambda moment: moment.day - 1,
    "getDayOfYear": lambda moment: moment.timetuple().tm_yday - 1,
    "getDayOfWeek": lambda moment: moment.isoweekday() % 7,
    "getHours": lambda moment: moment.hour,
    "getMinutes": lambda moment: moment.minute,
    "getSeconds": lambda moment: moment.second,
    "getMilliseconds": lambda moment: moment.microsecond // 1000,
}
_ZONED = "_zoned_"
_OFFSET = re.compile(r"(?P<sign>[+-]?)(?P<hours>[01]?[0-9]|2[0-3]):(?P<minutes>[0-5][0-9])")
_ARGUMENTS = re.compile(r"\s*\(\s*[^\s)]")


def _zone_or_offset(name: str) -> tzinfo:
    if offset := _OFFSET.fullmatch(name):
        span = timedelta(hours=int(offset["hours"]), minutes=int(offset["minutes"]))
        return timezone(-span if offset["sign"] == "-" else span)
    if problem := zone_problem(name or "UTC"):
        raise Refused("invalid", problem)
    return zone(name or "UTC")


def _time_part(part: str, moment: datetime, zone_name: str) -> int:
    return _TIME_PARTS[part](local_time(moment, _zone_or_offset(zone_name)))


# The evaluator would cut text at a NUL, and can't take a lone surrogate.
_UNREADABLE = re.compile(r"[\0\ud800-\udfff]")
_FOREIGN_OPERATORS = {"and": "&&", "or": "||", "not": "!", "=": "==", "<>": "!="}
_STRING = (
    r"""(?:[rR](?:'''.*?'''|\"\"\".*?\"\"\"|'[^'\n]*'|"[^"\n]*")"""
    r"""|'''(?:\\.|[^\\])*?'''|\"\"\"(?:\\.|[^\\])*?\"\"\"|'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*")"""
)
_LEXEME = re.compile(
    rf"""(?P<member>{_STRING})\s*in\s+(?P<member_of>parameters|properties)\b(?!\s*[.\[])
    |(?P<string>{_STRING})
    |(?P<comment>//[^\n]*)
    |has\s*\(\s*(?P<has_in>parameters|properties|job)\s*\.\s*(?P<has>\w+)\s*\)
    |(?P<owner>parameters|properties|job)\s*(?:\.\s*(?P<field>\w+)|\[)
    |(?P<comparison>[=!]=|[<>]=)(?:(?<=[=!]=)=)?
    |<>|[\w.]+|[\[\]=]
    |['"].*  # a string that is never closed""",
    re.VERBOSE | re.DOTALL,
)
# A call in rewritten text whose first argument is a plain literal. Other strings are matched only to be passed over.
_LITERAL_CALL = re.compile(
    rf"""(?P<function>[\w.]+)\s*\(\s*(?P<quote>['"])(?P<name>[^'"\\]*)(?P=quote)\s*(?P<next>[,)])
    |_job_status\(\)\s*[=!]=\s*['"](?P<status>[^'"\\]*)['"](?!\s*\+)
    |{_STRING}|[\w.]+""",
    re.VERBOSE | re.DOTALL,
)


def _rewrite(source: str) -> str:
    closers: list[str] = []

    def job_call(field: str) -> str:
        if field not in _JOB_FIELDS:
            hint = suggestion(field, _JOB_FIELDS) or f"; it has {', '.join(_JOB_FIELDS)}"
            raise Refused("invalid", f"a job has no field {field!r}{hint}")
        return f"_job_{field}()"

    def replace(found: re.Match[str]) -> str:
        if found["member"]:
            return f"_has_{found['member_of']}({found['member']})"
        if found["has_in"] == "job":
            return f"(dyn({job_call(found['has'])}) != null)"
        if found["has_in"]:
            return f"_has_{found['has_in']}('{found['has']}')"
        if found["owner"] == "job":
            return job_call(found["field"] or "[…]")
        if found["field"]:
            return f"_{found['owner']}('{found['field']}')"
        if found["owner"]:
            closers.append(")")
            return f"_{found['owner']}("
        if found[0].lower() in _FOREIGN_OPERATORS:
            raise Refused("invalid", f"{found[0]!r} is not an operator; write {_FOREIGN_OPERATORS[found[0].lower()]}")
        if found[0].startswith(("Event.", "Result.", "Time.")) and found[0] not in _PUBLIC:
            raise unknown("function", found[0], _PUBLIC)
        receiver, dot, method = found[0].rpartition(".")
        if method in _TIME_PARTS and _ARGUMENTS.match(found.string, found.end()):
            return f"{receiver}{dot}{_ZONED}{method}"
        if found[0] == "[":
            closers.append("]")
        elif found[0] == "]" and closers:
            return closers.pop()
        return "" if found["comment"] else found["comparison"] or found[0]

    return _LEXEME.sub(replace, source.strip().removeprefix("="))


@cache
def _evaluator() -> Any:
    try:
        from cel_expr_python import cel
    except ImportError:
        # Not an expression's own error, which would be logged and decided on.
        raise Unavailable(NO_EVALUATOR) from None
    return cel


def _type(name: str, strict: bool = False) -> "cel.Type":
    return getattr(_evaluator().Type, "DYN" if name.endswith("?") and not strict else name.rstrip("?"))


@cache
def _environment(strict: bool) -> "cel.Env":
    """Declares what expressions may name. The `strict` one, for checks, types no field of the job as null."""
    cel = _evaluator()
    declarations = [
        cel.FunctionDecl(
            name,
            [
                cel.Overload(f"{name}_{arity}", _type(function.returns, strict), [cel.Type.STRING] * arity)
                for arity in function.arities
            ],
        )
        for name, function in _FUNCTIONS.items()
    ]
    for part in _TIME_PARTS:
        overload = cel.Overload(_ZONED + part, cel.Type.INT, [cel.Type.TIMESTAMP, cel.Type.STRING], is_member=True)
        declarations.append(cel.FunctionDecl(_ZONED + part, [overload]))
    # Without the macros that loop, work and memory are bounded by the expression's length.
    config = cel.NewEnvConfigFromYaml("stdlib: {exclude_macros: [all, exists, exists_one, map, filter]}")
    return cel.NewEnv(config=config, functions=declarations)


def _explained(message: str) -> str:
    """CEL's first complaint, without its status codes and its excerpt of the rewritten text."""
    message = re.sub(r"^(?:[A-Z_]+: )+(?:<input>:-?\d+:-?\d+: )?| \[[A-Z_]+\]$", "", message.partition("\n")[0])
    if name := re.match(r"undeclared reference to '([^']*)'", message):
        hint = suggestion(name[1], [*_PUBLIC, "parameters", "properties", "job", "true", "false"])
        if not hint or f"'{name[1]}'" in hint:
            hint = f"; quote text, and use parameters.NAME, properties.NAME, job.FIELD, {', '.join(_PUBLIC)}"
        return f"{name[1]!r} is not known here{hint}"
    if re.search(r"applied to '\((string, (int|double)|(int|double), string)\)'", message):
        return "it mixes text and a number; parameters and properties are text, so write int(...) or double(...)"
    return message.replace(_ZONED, "")[:300]


@lru_cache(maxsize=16_384)
def _compile(source: str, strict: bool = False) -> tuple["cel.Expression", list[str], list["cel.Function"]]:
    """Returns the program, the names of the functions that it may call on its scope, and those that need no scope."""
    if _UNREADABLE.search(source):
        raise Refused("invalid", "it holds a NUL or bytes that aren't text")
    text = _rewrite(source)
    try:
        program = _environment(strict).compile(text)
    except RuntimeError as error:
        raise Refused("invalid", _explained(str(error))) from None
    cel = _evaluator()
    zoned = [
        cel.Function(
            _ZONED + part, [cel.Type.TIMESTAMP, cel.Type.STRING], True, partial(_time_part, part), cel.Type.INT
        )
        for part in _TIME_PARTS
        if _ZONED + part in text
    ]
    return program, [name for name in _FUNCTIONS if name.rpartition(".")[2] in text], zoned


def _not_boolean(found: "cel.Type") -> str:
    return f"it gives {found.name().lower()}, not true or false; compare it with something"


class _Reading(Struct):
    """An evaluation that is under way. It has made `calls`, and those that are worth remembering are in `reads`."""

    scope: Scope
    values: dict[str, Any] = {}
    calls: int = 0
    reads: list[tuple[Read, object]] = []


_reading: ContextVar[_Reading] = ContextVar("latchlog_expression")


def _call(name: str, *arguments: str) -> object:
    reading = _reading.get()
    reading.calls += 1
    function = _FUNCTIONS[name]
    value = function.read(reading.scope, *arguments)
    label = _label(name, arguments)
    if isinstance(value, str) and _UNREADABLE.search(value):
        raise Refused("invalid", f"{label} holds a NUL or bytes that aren't text, so it can't be compared")
    reading.values[label] = value.isoformat().replace("+00:00", "Z") if isinstance(value, datetime) else value
    if function.returns in _RECURRING_TYPES:
        reading.reads.append((Read(function.read, arguments, label), value))
    return value


def _label(name: str, arguments: tuple[str, ...]) -> str:
    label = _FUNCTIONS[name].label
    if label is None:
        return f"{name}({', '.join(map(repr, arguments))})"
    return label.format(*arguments)


@cache
def _overloads(name: str, has_value: bool) -> list["cel.Function"]:
    """The evaluator takes a time only from a function typed as one, and null only from an untyped one."""
    cel = _evaluator()
    function = _FUNCTIONS[name]
    returns = _type(function.returns, has_value)
    return [
        cel.Function(name, [cel.Type.STRING] * arity, False, partial(_call, name), returns)
        for arity in function.arities
    ]


def evaluate(source: str, scope: Scope) -> Evaluation:
    if known := recall(source, scope):
        result, values = known
        return Evaluation(result, None, values)
    reading = _Reading(scope)
    evaluation = _run(source, reading)
    # A call that failed is not among the reads, though `||` or `&&` may have passed over its error.
    if evaluation.result is not None and len(reading.reads) == reading.calls:
        remember(source, reading.reads, result=evaluation.result)
    return evaluation


def _run(source: str, reading: _Reading) -> Evaluation:
    cel = _evaluator()
    scope, values = reading.scope, reading.values
    token = _reading.set(reading)
    try:
        program, names, zoned = _compile(source)
        functions = zoned.copy()
        for name in names:
            function = _FUNCTIONS[name]
            has_value = function.returns.endswith("?") and scope.job is not None and function.read(scope) is not None
            functions += _overloads(name, has_value)
        outcome = program.eval(None, None, functions)  # No activation and no data. Keywords would be slower.
    except (Refused, RuntimeError) as error:
        return Evaluation(None, _explained(str(error)), values)
    finally:
        _reading.reset(token)
    if outcome.type() == cel.Type.BOOL:
        return Evaluation(outcome.value(), None, values)
    # An error comes back as a value, and a truthy one.
    failed = outcome.type() == cel.Type.ERROR
    return Evaluation(None, _explained(outcome.value()) if failed else _not_boolean(outcome.type()), values)


def _check(source: str, definitions: Definitions, parameters: Collection[str]) -> None:
    cel = _evaluator()
    gives = _compile(source)[0].return_type()
    text = _rewrite(source)
    if not re.search(r"[=!]=\s*null\b|\bnull\s*[=!]=", text):
        gives = _compile(source, True)[0].return_type()
    if gives != cel.Type.BOOL:
        raise Refused("invalid", _not_boolean(gives))
    literals = list(_LITERAL_CALL.finditer(text))
    guarded = {found["name"] for found in literals if found["function"] == "_has_parameters"}
    for found in literals:
        function = found["function"] or ""
        name = found["name"]
        if function == "_parameters" and name not in parameters and name not in guarded:
            raise unknown("parameter", name, parameters)
        if function == "Time.isTimeWindowOpenNow" and name not in definitions.windows:
            raise unknown("window", name, definitions.windows)
        if _ZONED in function:
            _zone_or_offset(name)
        if function.startswith("Event."):
            if name not in definitions.events:
                raise unknown("event", name, definitions.events)
            if found["next"] == "," and not definitions.events[name].keyed:
                raise Refused("invalid", f"the event {name!r} isn't keyed; leave out the key")
        if found["status"] is not None and found["status"] not in list(Status):
            raise unknown("status", found["status"], map(str, Status))


def expression_problem(source: str, definitions: Definitions, parameters: Collection[str]) -> str | None:
    try:
        _check(source, definitions, parameters)
    except (Refused, Unavailable) as error:
        return f"the expression {source[:80]!r} can't be used: {error}"
    return None


def computes_a_name(source: str) -> bool:
    """Whether it reads an event or a window that it does not name outright, which no check could then see."""
    try:
        calls = _LITERAL_CALL.finditer(_rewrite(source))
    except Refused:  # `expression_problem` says why.
        return False
    return any(
        (found["function"] or found[0]).endswith(("isEventRaised", "pendingCount", "isTimeWindowOpenNow"))
        and found["function"] not in _PUBLIC
        for found in calls
    )


def require_evaluator(definitions: Definitions) -> None:
    """Raises `Unavailable` if the definitions hold an expression and nothing here can evaluate it."""
    owners: list[JobDefinition | WorkflowDefinition] = [*definitions.jobs.values(), *definitions.workflows.values()]
    if (
        any(wait.when for owner in owners for wait in owner.wait)
        or any(raised.when for owner in owners for raised in owner.raises)
        or any(trigger.expression for job in definitions.jobs.values() for trigger in job.triggers)
    ):
        _evaluator()
