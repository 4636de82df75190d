"""The runner and the notifier. Tasks outlive the engine, and are forgotten once it says their end is durable."""

import asyncio
from dataclasses import dataclass

from msgspec.structs import replace

from latchlog.engine.model.entries import UNSTAMPED, NotificationEnded, TaskEnded, TaskStarted
from latchlog.engine.runtime.modes import Mode

TERMINATED = 143


@dataclass
class Process:
    """`durable` is how far the log was durable when it was launched."""

    id: str
    names: tuple
    durable: int
    is_service: bool
    started: TaskStarted | None = None
    ended: TaskEnded | None = None
    is_stopping: bool = False


class Machine:
    """That of an `agent` runs only remote jobs, and an engine's only the others."""

    def __init__(self, faults, log, clock, agent=None):
        self._agent = agent
        self.processes = []
        # Each notification sent, with its stable id and how far the log was durable.
        self.sent = []
        self.host = None
        self._faults, self._random, self._log, self._clock = faults, faults.random, log, clock
        self._later = asyncio.get_running_loop().call_later
        self._spool = {}
        self._returned = []
        self._settled = set()

    def serve(self, host):
        """Begins a new process. Like the real runner, each remembers the tasks whose ends it has seen made durable."""
        self.host = host
        self._settled = set()

    def _knows(self, task_id):
        return task_id in self._spool or task_id in self._settled

    def launch(self, launch):
        if launch.agent is not None and self._agent is None:
            return
        self._faults.may_crash("before a launch", 2)
        for task in launch.tasks:
            if not self._knows(task.id):
                names = (launch.job, launch.attempt, launch.phase, task.name)
                process = self._spool[task.id] = Process(task.id, names, self._log.position, task.spec.service)
                self.processes.append(process)
                self._later(self._random.choice((0, 0.01, 0.01, 2, 400)), self._start, process)
        self._faults.may_crash("after a launch", 2)

    def stop(self, task_id):
        self._faults.may_crash("before a stop", 4)
        if task_id in self._spool:
            self._spool[task_id].is_stopping = True
            self._later(self._random.choice((0, 10)), self._end, self._spool[task_id], TERMINATED)
        self._faults.may_crash("after a stop", 4)

    async def recover(self, launches, open_ids):
        self._faults.may_crash("before recovering tasks", 2)
        for launch in launches:
            if any(task.id in open_ids and not self._knows(task.id) for task in launch.tasks):
                self.launch(launch)
        await asyncio.sleep(0.01)
        known = [process for id, process in self._spool.items() if id in open_ids]
        self._returned = [process for process in known if process.ended]
        return [report for process in known for report in (process.started, process.ended) if report]

    def recovered(self):
        self._faults.may_crash("after recovering tasks", 2)
        for process in self._returned:
            self._settle(process)

    def send(self, notification, stable_id):
        self._faults.may_crash("before a notification", 2)
        self._later(self._random.choice((0, 5)), self._deliver, self.host, notification, stable_id, self._log.position)

    def reboot(self):
        for process in list(self._spool.values()):
            self._end(process, None)

    def _deliver(self, host, notification, stable_id, durable):
        if host.mode is not Mode.STOPPED:
            self.sent.append((notification.position, stable_id, durable))
            self._report(NotificationEnded(*UNSTAMPED, notification.position))

    def _start(self, process):
        if process.ended is None:
            process.started = TaskStarted(*UNSTAMPED, *process.names, self._clock.now())
            if self._faults.strikes("a late report", 4):
                self._later(self._random.choice((1, 900)), self._report, process.started)
            else:
                self._report(process.started)
            if not process.is_service or self._random.random() < 0.3:
                takes_s = self._random.choice((0, 0.2, 5, 60, 700))
                self._later(takes_s, self._end, process, self._random.choice((0, 0, 0, 1, 4)))

    def _end(self, process, exit_code):
        if process.ended is None:
            result = {"items": self._random.choices("abc", k=self._random.randrange(4))} if exit_code == 0 else None
            process.ended = TaskEnded(
                *UNSTAMPED, *process.names, self._clock.now(), exit_code, lost=exit_code is None, result=result
            )
            receipt = self._report(process.ended)
            receipt.add_done_callback(lambda _: receipt.cancelled() or self._settle(process))

    def _settle(self, process):
        self._spool.pop(process.id, None)
        self._settled.add(process.id)

    def _report(self, report):
        if self._faults.strikes("a repeated report", 4):
            self._later(self._random.choice((0, 1, 900)), self._report, replace(report))
        return self.host.report(report)
