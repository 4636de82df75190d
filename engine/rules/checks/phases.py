"""Phases, their steps, their tasks and the pipes between those."""

from datetime import timedelta

from latchlog.engine.model.definitions import JobDefinition, Phase, PhaseStep, Task
from latchlog.engine.rules.checks.checker import Checker
from latchlog.engine.rules.checks.cycles import cycles
from latchlog.engine.rules.checks.deliveries import WEB_SCHEMES, check_url
from latchlog.engine.rules.text.tokens import TOKEN
from latchlog.engine.rules.text.variables import variable_problem
from latchlog.engine.rules.text.walking import KeyPath

_BARE_TASK = Task()


def check_phases(checker: Checker, name: str, job: JobDefinition) -> None:
    names = (phase.name for phase in job.phases)
    checker.unique(("jobs", name, "phases"), names, "there is already a phase named {}; rename one")
    for index, phase in enumerate(job.phases):
        path = ("jobs", name, "phases", index)
        checker.name((*path, "name"), phase.name)
        if index == 0 and phase.execute == "on_failure":
            checker.warn((*path, "execute"), "the first phase never runs on_failure, as none before it can fail")
        for task_name, task in phase.tasks.items():
            _check_task(checker, (*path, "tasks", task_name), task_name, task, job)
        _check_pipes(checker, (*path, "tasks"), phase)
        for key, steps in ("before", phase.before), ("after", phase.after):
            for number, step in enumerate(steps):
                _check_step(checker, (*path, key, number), step, name)


def check_environment(checker: Checker, path: KeyPath, owner: JobDefinition | Task) -> None:
    """Checks what both a job and a task can say about their processes."""
    checker.variables((*path, "env"), owner.env)
    for variable, value in owner.env.items():
        checker.tokens((*path, "env", variable), value)
        checker.error((*path, "env", variable), variable_problem(value))
    if owner.shell is not None:
        _check_shell(checker, (*path, "shell"), owner.shell)
    codes = owner.ok_exit_codes
    if codes is not None and not (codes and all(0 <= code <= 255 for code in codes)):
        checker.error((*path, "ok_exit_codes"), "must list at least one exit code, each from 0 to 255")


def _check_shell(checker: Checker, path: KeyPath, shell: tuple[str, ...]) -> None:
    if len(shell) < 2 or not shell[0].strip():
        checker.error(path, "must list a program and the arguments that go before the text of run, as in [sh, -ec]")
    elif any(map(TOKEN.search, shell)):
        checker.error(path, "takes no tokens; write the program and its arguments out")


def _check_task(checker: Checker, path: KeyPath, name: str, task: Task, job: JobDefinition) -> None:
    checker.name(path, name)
    if "/" in name:
        checker.error(path, "a task's name can't hold a slash, which separates it from its job's in Job/task")
    checker.one_of(path, run=task.run, python=task.python, download=task.download)
    check_environment(checker, path, task)
    if task.run is not None:
        _check_run(checker, (*path, "run"), task.run)
    elif task.service:
        checker.error((*path, "service"), "a service is a command; give it run")
    if task.shell is not None and not isinstance(task.run, str):
        checker.error((*path, "shell"), "applies only where run is text; remove it")
    if task.python is not None:
        module, _, function = task.python.partition(":")
        if not all(word.isidentifier() for word in (*module.split("."), *function.split("."))):
            checker.error((*path, "python"), f"{task.python[:80]!r} must name a callable, like package.module:function")
    elif task.app is not None:
        checker.error((*path, "app"), "belongs to a python task; remove it")
    if task.inline:
        checker.error((*path, "inline"), _inline_problem(task, job))
    _check_download(checker, path, task)


def _check_run(checker: Checker, path: KeyPath, run: str | tuple[str, ...]) -> None:
    if not run or not (run if isinstance(run, str) else run[0]).strip():
        checker.error(path, "is blank; give the command to run")
    elif not isinstance(run, str):
        for argument in run:
            checker.tokens(path, argument)
        if len(run) == 1 and " " in run[0] and "/" not in run[0].partition(" ")[0] and not TOKEN.search(run[0]):
            checker.warn(path, "is one program's name, spaces and all; put commas between words, or leave out the [ ]")
    elif token := TOKEN.search(run):
        message = f"the token {token[0][:80]!r} can't stand in a shell line, where its value would be read as shell"
        checker.error(path, f'{message}; write run as a list, or set it in env and use "$NAME"')
    elif "\N{NO-BREAK SPACE}" in run:
        checker.warn(path, "holds a no-break space, at which the shell doesn't split words; type a plain space")


def _inline_problem(task: Task, job: JobDefinition) -> str | None:
    if task.python is None:
        return "only a python task can be inline; remove it"
    for key, value in ("agent", job.agent), ("run_as", job.run_as):
        if value:
            return f"an inline task runs in the engine's own process, so {key} can't apply; remove one of them"
    return None


def _check_download(checker: Checker, path: KeyPath, task: Task) -> None:
    if task.download is None:
        for key in "to", "max_size", "timeout":
            if getattr(task, key) != getattr(_BARE_TASK, key):
                hint = "to limit a command, set the job's timeout" if key == "timeout" else "remove it"
                checker.error((*path, key), f"belongs to a download; {hint}")
        return
    check_url(checker, (*path, "download"), task.download, WEB_SCHEMES)
    if not task.to or task.to.endswith("/"):
        checker.error((*path, "to"), "a download needs to: the path of the file to write")
    checker.tokens((*path, "to"), task.to)
    checker.at_least((*path, "max_size"), task.max_size, 1)
    if task.timeout == timedelta(0):
        checker.error((*path, "timeout"), "must be longer than zero")


def _unpipeable(task: Task) -> str | None:
    if task.download is not None:
        return "a download"
    return "an inline task" if task.inline else "a service" if task.service else None


def _check_pipes(checker: Checker, path: KeyPath, phase: Phase) -> None:
    consumers: dict[str, str] = {}
    for name, task in phase.tasks.items():
        at = (*path, name, "input_from")
        producer = task.input_from
        if producer is None or not checker.known(at, "task in this phase", producer, phase.tasks):
            continue
        if kind := _unpipeable(task) or _unpipeable(phase.tasks[producer]):
            checker.error(at, f"{kind} can't be part of a pipe; pass the data through a file")
        elif consumers.setdefault(producer, name) != name:
            checker.error(at, f"the output of {producer!r} already goes to {consumers[producer]!r}; it has one reader")
    for name, circle in cycles({name: [producer] for producer, name in consumers.items()}):
        checker.error((*path, name, "input_from"), f"the pipe goes in a circle ({circle}); remove one input_from")


def _check_step(checker: Checker, path: KeyPath, step: PhaseStep, owner: str) -> None:
    jobs = checker.definitions.jobs
    checker.one_of(path, run_job=step.run_job, stop=step.stop)
    if step.run_job is not None and checker.known((*path, "run_job"), "job", step.run_job, jobs):
        checker.submit((*path, "run_job"), step.run_job)
    if step.stop is not None:
        job, slash, task = step.stop.rpartition("/")
        job = job if slash else owner
        if checker.known((*path, "stop"), "job", job, jobs):
            checker.known((*path, "stop"), f"service of job {job!r}", task, checker.services[job])
        if step.blocking:
            checker.error((*path, "blocking"), "goes with run_job; remove it")
