"""Reads what a command or file-watcher job runs, where, as whom and within which limits."""

import re

from latchlog.adapters.importers.draft import Draft, Plain, literal, readable
from latchlog.adapters.importers.jil.syntax import Catalog, Record

QUEUE = "autosys"
GLOBAL = re.compile(r"\$\$(?:[{(](\w+)[})]|([A-Za-z_]\w*))", re.ASCII)
TEXT_KEYS = ("command", "profile", "std_in_file", "std_out_file", "std_err_file", "watch_file", "envvars")
RESOURCE_REQUEST = re.compile(
    r"\(\s*([^\s,()]+)\s*,\s*quantity\s*=\s*(\d{1,9}|all)\s*(?:,\s*free\s*=\s*(\w)\s*)?\)", re.I
)
# AutoSys's settings decide the pause before a retry. Out of the box, the first is about this long.
_RETRY_DELAY = "15s"
_OWN_VARIABLES = {"AUTO_JOB_NAME": "[[$JOB NAME]]", "AUTORUN": "[[$JOBID]]"}
_WINDOWS = re.compile(r"""["']?(?:[A-Za-z]:[\\/]|\\\\\w|\S+\.(?:bat|cmd|exe|ps1)\b|powershell\b)""", re.IGNORECASE)
_COMMAND_OR_SYNTAX = re.compile(r"""(?P<command>`[^`]*`|\$\((?:[^()]|\([^()]*\))*\))|[\s;&|<>()'"]""")
_WATCH = """\
before=
while :; do
  size=
  for file in {pattern}; do
    [ -f "$file" ] && [ $(wc -c <"$file") -ge {least} ] && size="$file $(wc -c <"$file")" && break
  done
  [ -n "$size" ] && {settled}break
  before=$size
  sleep {seconds}
done"""


def read_labels(record: Record) -> Plain:
    labels = {
        "description": readable(record.text("description")),
        "tags": list(dict.fromkeys(filter(None, map(record.text, ("application", "group"))))),
    }
    return {key: value for key, value in labels.items() if value}


def read_job(record: Record, kind: str, catalog: Catalog, draft: Draft) -> Plain:
    """The job's definition, less what starts it. What it needs, such as a resource, is added to `draft`."""
    job = read_labels(record)
    job["run"] = _script(record, kind, draft)
    job["shell"] = [record.text("shell") or "/bin/sh", "-c"]
    job["env"] = _environment(record, draft)
    # The script moves to the owner's home, which only the machine that runs it knows.
    job["directory"] = "/"
    if agent := _agent(record, catalog, draft):
        job["agent"] = agent
    if owner := record.text("owner").partition("@")[0]:
        job["run_as"] = owner
    job["queue"] = QUEUE
    job |= read_resources(record, catalog, draft)
    if (codes := _ok_exit_codes(record)) != [0]:
        job["ok_exit_codes"] = codes
    return job | _limits(record, draft) | {"triggers": read_mail(record, draft)}


def read_resources(record: Record, catalog: Catalog, draft: Draft) -> Plain:
    """The keys that say what a job needs, and its place in line for it."""
    keys: Plain = {}
    if uses := _resources(record, catalog, draft):
        keys["uses"] = uses
        if priority := record.number("priority"):
            keys["priority"] = -priority  # In AutoSys the lowest number goes first.
    return keys


def read_mail(record: Record, draft: Draft) -> list[Plain]:
    occasion = record.text("send_notification").lower()
    addresses = record.items("notification_emailaddress")
    if occasion in ("", "0", "n", "no") or not addresses:
        return []
    draft.note(record.places["send_notification"], "mail goes through the target named email; check its server")
    statuses = ("FinishedOk", "Failed") if occasion in ("1", "y", "yes") else ("Failed",)
    return [draft.mail(status, addresses, record.place) for status in statuses]


def _script(record: Record, kind: str, draft: Draft) -> str:
    lines = ["cd"]
    if profile := record.text("profile"):
        lines.append(f". {_path(profile)}")
    redirections = [f"<{_path(source)}"] if (source := record.text("std_in_file")) else []
    for key, number in ("std_out_file", ""), ("std_err_file", "2"):
        if target := record.text(key):
            arrow = ">" if re.match(r">(?!>)", target) else ">>"
            is_shared = number and target == record.text("std_out_file")
            redirections.append("2>&1" if is_shared else f"{number}{arrow}{_path(target.lstrip('> '))}")
    if any(re.search(r"\$\$blob", record.text(key), re.IGNORECASE) for key in TEXT_KEYS):
        raise record.fault("job_type", "uses a blob; put its text in a file")
    if redirections:
        lines.append(f"exec {' '.join(redirections)}")
    lines.append(_command(record, draft) if kind == "command" else _watch(record, kind))
    return _with_globals("\n".join(lines) + "\n")


def _path(path: str) -> str:
    """A path as a word of the shell, which still expands its variables and backquotes."""
    return path if re.fullmatch(r"[\w/.~-]+", path) or '"' in path else f'"{path}"'


def _command(record: Record, draft: Draft) -> str:
    command = record.text("command")
    if not command:
        raise record.fault("command", "is missing")
    if _WINDOWS.match(command):
        raise record.fault("command", "is for Windows, where no agent runs")
    if re.search(r"\bsendevent\b", command):
        raise record.fault("command", "steers AutoSys with sendevent; write a trigger that does the same")
    if tool := re.search(r"\b(autorep|autostatus|job_depends)\b", command):
        draft.note(record.places["command"], f"the command calls {tool[0]}, which asks AutoSys; use `latchlog jobs`")
    return command


def _watch(record: Record, kind: str) -> str:
    """A loop and not a file rule, since a watcher looks only once it has started, and takes a file already there."""
    if not (pattern := record.text("watch_file")):
        raise record.fault("watch_file", "is missing")
    if _WINDOWS.match(pattern):
        raise record.fault("watch_file", "is on Windows, where no agent runs")
    change = record.text("watch_file_type").lower() or "create"
    if change not in ("create", "generate"):
        raise record.fault("watch_file_type", "can be carried over only as CREATE or GENERATE")
    settles = kind == "watcher" or change == "generate"
    return _WATCH.format(
        pattern=_glob(pattern),
        least=record.number("watch_file_min_size"),
        settled='[ "$size" = "$before" ] && ' if settles else "",
        seconds=record.number("watch_no_change") * 60 or record.number("watch_interval") or 60,
    )


def _glob(pattern: str) -> str:
    """A file pattern as one word of the shell. Its wildcards, variables and substituted commands still work."""
    return _COMMAND_OR_SYNTAX.sub(lambda found: found["command"] or f"\\{found[0]}", pattern)


def _with_globals(script: str) -> str:
    """Reads each `$$NAME` from a variable, so that its value is never taken for shell syntax."""
    quote = ""

    def rewrite(found: re.Match[str]) -> str:
        nonlocal quote
        if name := found[1] or found[2]:
            return f"'\"${{GLOBAL_{name}}}\"'" if quote == "'" else f"${{GLOBAL_{name}}}"
        if found[0] in ("'", '"') and quote in ("", found[0]):
            quote = "" if quote else found[0]
        return found[0]

    return re.sub(rf"""{GLOBAL.pattern}|\\.|['"]""", rewrite, script)


def _environment(record: Record, draft: Draft) -> dict[str, str]:
    env = {"AUTO_JOB_NAME": _OWN_VARIABLES["AUTO_JOB_NAME"]}
    for key in TEXT_KEYS:
        for text in record.texts(key):
            env |= {f"GLOBAL_{one or other}": f"[[{one or other}]]" for one, other in GLOBAL.findall(text)}
            for name in re.findall(r"(?<!\$)\$\{?(AUTO(?:RUN|SYS|USER|SERV|PID|_JOB_PID))\b", text):
                if name in _OWN_VARIABLES:
                    env[name] = _OWN_VARIABLES[name]
                else:
                    draft.note(record.places[key], f"AutoSys set ${name}, and nothing does now; add it to env")
    for text in record.texts("envvars"):
        for setting in re.findall(r'(?:"[^"]*"|[^,])+', text):
            name, equals, value = setting.strip().partition("=")
            if not equals:
                raise record.fault("envvars", f"has {name[:40]!r}, which is not NAME=value")
            env[name] = re.sub(r"\$\$\$\$(?:[{(](\w+)[})]|(\w+))", r"[[\1\2]]", literal(value.strip('"')))
    return env


def _agent(record: Record, catalog: Catalog, draft: Draft) -> str | None:
    names = record.items("machine")
    if not names:
        raise record.fault("machine", "is missing; name one, or localhost for the engine")
    if any("$" in name or "`" in name for name in names):
        raise record.fault("machine", "is chosen at run time; name a machine")
    agents = [each for name in names for each in _real_machines(name, catalog)]
    if agents == ["localhost"]:
        return None
    if "localhost" in agents:
        raise record.fault("machine", "mixes localhost, which is the engine, with agents")
    if len(agents) == 1:
        return agents[0]
    group = "-or-".join(names)
    draft.define("agent_groups", group, list(dict.fromkeys(agents)), record.place)
    return group


def _real_machines(name: str, catalog: Catalog) -> list[str]:
    members = catalog.machines[name].items("machine") if name in catalog.machines else []
    return ["localhost" if each.lower() == "localhost" else each for each in members or [name]]


def _resources(record: Record, catalog: Catalog, draft: Draft) -> Plain:
    uses: Plain = {}
    text = record.text("resources")
    if set(RESOURCE_REQUEST.sub(" ", text).lower().split()) - {"and", "&"}:
        raise record.fault("resources", "must be as in (Db, QUANTITY=1, FREE=A) AND (…)")
    for name, quantity, free in RESOURCE_REQUEST.findall(text):
        resource = catalog.resources[name]
        if resource.text("res_type").lower() not in ("", "r") or free.lower() == "n":
            raise record.fault("resources", f"uses up or only tests {name}, and here a share is always given back")
        if free.lower() != "a":
            draft.note(record.places["resources"], f"{name} is given back after a failure too, as with FREE=A")
        draft.define("resources", name, {"capacity": resource.number("amount")}, record.place)
        uses[name] = int(quantity) if quantity.isdigit() else "all"
    # AutoSys queues a job for its load only if it has a priority.
    if (load := record.number("job_load")) and record.number("priority"):
        machine = catalog.machines.get(record.text("machine"))
        if machine is None:
            draft.note(record.places["job_load"], "job_load limits nothing unless its insert_machine is imported too")
        elif len(machine.items("machine")) > 1:
            raise record.fault("job_load", "is shared out over several machines; use a resource")
        elif capacity := machine.number("max_load"):
            draft.define("resources", f"{machine.name}.load", {"capacity": capacity}, record.place)
            uses[f"{machine.name}.load"] = load
    return uses


def _ok_exit_codes(record: Record) -> list[int]:
    def listed(key: str) -> list[int]:
        spans = [re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", item) for item in record.items(key)]
        if not all(spans):
            raise record.fault(key, "must list codes and ranges, as in 1,20-30")
        bounds = [(int(span[1]), int(span[2] or span[1])) for span in spans if span]
        return [code for code in range(256) if any(first <= code <= last for first, last in bounds)]

    if failures := listed("fail_codes"):
        return [code for code in listed("success_codes") or range(256) if code not in failures]
    return listed("success_codes") or list(range(min(record.number("max_exit_success"), 255) + 1))


def _limits(record: Record, draft: Draft) -> Plain:
    limits: Plain = {}
    if minutes := record.number("term_run_time"):
        limits["timeout"] = f"{minutes}m"
    if minutes := record.number("max_run_alarm"):
        limits["max_run_time"] = f"{minutes}m"
    if count := record.number("n_retrys"):
        limits["retries"] = {"count": count, "delay": _RETRY_DELAY}
        if "timeout" in limits:
            # AutoSys never retries a job that it terminated, and only a list of exit codes says so.
            limits["retries"]["on"] = list(range(256))
    return limits | read_deadline(record, draft)


def read_deadline(record: Record, draft: Draft) -> Plain:
    times = record.items("must_complete_times")
    if len(times) == 1 and re.fullmatch(r"([01]?\d|2[0-3]):\d\d", times[0]) and not record.text("timezone"):
        return {"due": times[0]}
    if times:
        remark = "must_complete_times is carried over only as one time of day in the server's zone; set due"
        draft.note(record.places["must_complete_times"], remark)
    return {}
