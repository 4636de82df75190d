"""Crontabs: each line becomes a job with cron's shell, folder and variables, and a schedule of the same name."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from latchlog.adapters.importers.cron_times import CronTimes, read_times, skipped_minutes
from latchlog.adapters.importers.draft import (
    Draft,
    Imported,
    LeftOut,
    Place,
    Plain,
    literal,
    read_lines,
    readable,
    settle,
)
from latchlog.engine.model.projects import DEFAULT_PROJECT
from latchlog.engine.rules.time.zones import zone_problem

_QUEUE = "cron"
_DEFAULT_VARIABLES = {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin"}
# These speak to cron itself. It sets LOGNAME whatever the crontab says.
_NOT_PASSED_ON = ("MAILTO", "MAILFROM", "CRON_TZ", "RANDOM_DELAY", "LOGNAME")
_SETTING = re.compile(r"""(["']?)(?P<name>[^\s="']+)\1\s*=\s*(?P<value>.*)""")
# A dash before the times, or -n before the command, only makes cron log or mail less.
_JOB = re.compile(r"-?(?P<times>@\S+|[\d*~]\S*(?:[ \t]+\S+){4})[ \t]+(?P<rest>\S.*)")
_USER = re.compile(r"(?P<user>\w[\w.@-]*\$?)[ \t]+(?P<command>\S.*)")
_USUAL_ACCOUNTS = re.compile(r"(root|www-data|nobody|daemon|apache|ubuntu|ec2-user)[ \t]")
_BOURNE_SHELLS = ("sh", "ash", "bash", "dash", "ksh", "zsh")
_PREAMBLES = ("cd", "test", "[", "[[", "command", "sleep", "if", ".", "source", "export", "set", "umask", "!")
_WRAPPERS = ("then", "nice", "ionice", "nohup", "sudo", "env", "exec", "flock", "timeout", "chronic")


class _Line(NamedTuple):
    """A line that is neither a setting nor a comment, with the settings in force and the comment above it."""

    place: Place
    text: str
    variables: dict[str, str]
    comment: str
    has_user: bool


def import_crontabs(
    files: Sequence[str],
    *,
    timezone: str,
    system: bool = False,
    user: str | None = None,
    project: str = DEFAULT_PROJECT,
) -> Imported:
    """`timezone` is that of cron's machine. `system` says that each line names a user, and else `user` may."""
    texts = [(file, read_lines(file)) for file in files]

    def translate(refused: dict[Place, str]) -> Draft:
        draft = Draft(timezone, _QUEUE)
        names: Counter[str] = Counter()
        for file, text in texts:
            lines = list(_job_lines(text, draft, has_user=system or _is_system_file(file)))
            suspect = next(filter(_seems_to_name_a_user, lines), None)
            if lines and "MAILTO" not in lines[0].variables:
                draft.note(lines[0].place, "output is not mailed to the crontab's owner; use `latchlog output`")
            for line in lines:
                draft.total += 1
                try:
                    if suspect is not None:
                        raise LeftOut(f"line {suspect.place.line} names a user before its command; add --system")
                    if line.place in refused:
                        raise LeftOut(refused[line.place])
                    _add_job(draft, line, names, user)
                    draft.carried += 1
                except LeftOut as reason:
                    draft.leave_out(line.place, str(reason))
        return draft

    return settle(translate, project)


def _is_system_file(file: str) -> bool:
    path = PurePosixPath(file)
    return path.parent.name == "cron.d" or path.parts[-2:] == ("etc", "crontab")


def _seems_to_name_a_user(line: _Line) -> bool:
    found = _JOB.fullmatch(line.text)
    return not line.has_user and found is not None and _USUAL_ACCOUNTS.match(found["rest"]) is not None


def _job_lines(text: list[tuple[Place, str]], draft: Draft, *, has_user: bool) -> Iterator[_Line]:
    variables = _DEFAULT_VARIABLES
    comments: list[str] = []
    for place, line in text:
        line = line.lstrip()
        if line.startswith("#"):
            comment = line.strip("# \t")
            is_prose = not _JOB.fullmatch(comment) and not re.match(r"m\s+h\s+dom|[-=|*.\s]*$", comment)
            comments = [*comments, comment] if is_prose else []
            continue
        if setting := _SETTING.fullmatch(line):
            name, value = setting["name"], setting["value"].strip()
            if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
                value = value[1:-1]
            variables = variables | {name: value}
            if remark := _remark_on(name, value):
                draft.note(place, remark)
        elif line:
            yield _Line(place, line, variables, " ".join(comments), has_user)
        comments = []


def _remark_on(name: str, value: str) -> str | None:
    if not value:
        return None
    if re.search(r"PASSW|SECRET|TOKEN|API_?KEY", name.upper()):
        return f"{name} will stand in the log; store it with `latchlog property set {name} --secret` and use [[{name}]]"
    if re.search(r"\$[{\w]", value):
        return f"cron expands no variable in {name}, so its dollar stays a dollar"
    return {
        "MAILTO": "failures are mailed, through the target named email; for output, use `latchlog output`",
        "MAILFROM": "MAILFROM is not carried over; the sender is the from= of the target named email",
        "CRON_TZ": "the times below are in this zone, as in cronie; Debian's cron ignores CRON_TZ",
        "TZ": "TZ is passed to the commands and, as in cron, does not move their times",
        "RANDOM_DELAY": "of the delays that RANDOM_DELAY allows, zero is taken",
    }.get(name)


def _add_job(draft: Draft, line: _Line, names: Counter[str], user: str | None) -> None:
    found = _JOB.fullmatch(line.text)
    if found is None:
        raise LeftOut("this is neither NAME=value nor five time fields and a command")
    command = found["rest"]
    if line.has_user:
        if (split := _USER.fullmatch(command)) is None:
            raise LeftOut("a system crontab needs a user and then a command after the times")
        user, command = split["user"], split["command"]
    times = read_times(found["times"], seed=command)
    command = command.removeprefix("-n ")
    if re.match(r"[-*?]", command):
        raise LeftOut(f"the command starts with {command.split()[0]!r}, which is an option or a sixth time field")
    variables = line.variables
    if variables.get("CRON_TZ") and (problem := zone_problem(variables["CRON_TZ"])):
        raise LeftOut(f"CRON_TZ: {problem}")
    if "CRON_WITHIN" in variables:
        raise LeftOut("CRON_WITHIN is not carried over; remove it, and give the job a latest_start_after")

    job: Plain = {"description": readable(line.comment)} if line.comment else {}
    job["run"] = _script(draft, line, command)
    job["shell"] = [variables["SHELL"], "-c"]
    job["env"] = {name: literal(value) for name, value in variables.items() if name not in _NOT_PASSED_ON}
    job["directory"] = variables.get("HOME") or f"~{user or ''}"
    if user is not None:
        job["run_as"] = user
    job["queue"] = _QUEUE
    if addresses := variables.get("MAILTO", "").replace(",", " ").split():
        job["triggers"] = [draft.mail("Failed", addresses, line.place)]

    name = _name_for(command)
    names[name] += 1
    if names[name] > 1:
        name += f".{names[name]}"
    draft.define("jobs", name, job, line.place)
    if "~" in found["times"]:
        draft.note(line.place, f"cron picks for ~ at random each time it reads the file; {times.line!r} is one pick")
    if times.ever_fires:
        draft.define("schedules", name, _schedule(draft, line, times, name), line.place)
    else:
        draft.note(line.place, f"no date has this day and month, so {name} has no schedule")


def _schedule(draft: Draft, line: _Line, times: CronTimes, job: str) -> Plain:
    schedule = {"cron": times.line, "submit": job, "overlap": "allow", "missed": "skip"}
    if timezone := line.variables.get("CRON_TZ"):
        schedule["timezone"] = timezone
    skipped = skipped_minutes(timezone or draft.sections["timezone"])
    if skipped is None:
        return schedule
    # A schedule goes by whether it has every hour, and cron by how the line is written.
    if times.is_wild != (len(times.hours) == 24):
        schedule["clock_changes"] = "follow" if times.is_wild else "once"
    starts = {hour * 60 + minute for hour in times.hours for minute in times.minutes}
    if not times.is_wild and len(starts.intersection([*skipped, skipped.stop])) > 1:
        draft.note(line.place, f"when the clock goes forward, cron starts several copies together; {job} starts once")
    return schedule


def _script(draft: Draft, line: _Line, written: str) -> str:
    """The shell's text. In a crontab, the first bare % begins the command's input, and each later one is a newline."""
    parts = [""]
    for piece in re.findall(r"\\.|.", written):
        if piece == "%":
            parts.append("")
        else:
            parts[-1] += "%" if piece == "\\%" else piece
    command, *input_lines = parts
    if not command.endswith("\\ "):
        command = command.rstrip(" \t")
    if "\\\\" in command:
        draft.note(line.place, "\\\\ is passed to the shell as it is, as in cronie; Debian's cron makes it one \\")
    if input_lines and not input_lines[-1]:
        input_lines.pop()
    if not input_lines:
        return command
    if PurePosixPath(line.variables["SHELL"]).name not in _BOURNE_SHELLS:
        raise LeftOut("input after % can be carried over only for sh and its relatives")
    draft.note(line.place, "as in cron, the command ends at the first % and the rest is its input; \\% is a plain %")
    end = "INPUT"
    while end in input_lines:
        end += "_"
    return "\n".join([f"exec <<'{end}'", *input_lines, end, command, ""])


def _name_for(command: str) -> str:
    """A name from the script that the command runs, or else from its first program that does real work."""
    command = re.sub(r"\d*>>?\s*\S+", "", command)
    steps = [step.split() for step in re.split(r"&&|\|\||[;|(){}]", command)]
    words = [word.strip("'\"") for step in steps if step and step[0] not in _PREAMBLES for word in step]
    scripts = [word for word in words if re.search(r"\.(sh|bash|py|php|pl|rb|js)$", word)]
    programs = [word for word in words if re.fullmatch(r"[^-\d][^=]*", word) and word not in _WRAPPERS]
    stem = PurePosixPath(next(iter(scripts + programs), "")).stem
    name = re.sub(r"[^\w-]+", "-", stem).strip("-")[:60]
    return name if name and not name.isdigit() else "job"
