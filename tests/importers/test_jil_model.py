"""Random estates start their jobs when a small model of AutoSys, which shares no code with the product, does."""

import heapq
import random
from dataclasses import dataclass, field

import pytest

from latchlog.engine.model.records import Job
from tests.importers.estate import MIDNIGHT, Estate
from tests.importers.importing import at

MET_BY = {"s": {"SUCCESS"}, "f": {"FAILURE"}, "d": {"SUCCESS", "FAILURE"}, "n": {"SUCCESS", "FAILURE", "INACTIVE"}}


@dataclass
class Model:
    """A condition is a list of alternatives, each a list of (kind, job, look-back in minutes) that must all hold."""

    name: str
    minutes: float
    fails: bool
    box: "Model | None" = None
    times: list = field(default_factory=list)
    condition: list = field(default_factory=list)
    members: list = field(default_factory=list)
    status: str = "INACTIVE"
    ended: float = -1e9
    due: bool = False

    def jil(self):
        def written(kind, job, back):
            return f"{kind}({job.name}{'' if back is None else f',{back // 60}.{back % 60:02}'})"

        alternatives = ["(" + " & ".join(written(*test) for test in tests) + ")" for tests in self.condition]
        parts = [self.name, f"condition: {' | '.join(alternatives)}"]
        parts += [f"box_name: {self.box.name}"] if self.box else []
        parts += [at(",".join(f"{time // 60}:{time % 60:02}" for time in self.times))] if self.times else []
        return "; ".join(parts)

    def may_start(self, now):
        def holds(kind, job, back):
            is_recent = back is None or (now - job.ended <= back if back else job.ended > self.ended)
            return job.status in MET_BY[kind] and is_recent

        is_free = self.status == "INACTIVE" and self.box.status == "RUNNING" if self.box else self.status != "RUNNING"
        is_met = not self.condition or any(all(holds(*test) for test in tests) for tests in self.condition)
        return is_free and is_met and (self.due or not self.times)


def random_estate(rng):
    """No two ends come at one instant, and n() tests only timed jobs, since AutoSys leaves ties to chance."""
    minutes = iter(rng.sample(range(1, 900), 99))

    def job(name, **more):
        return Model(name, minutes=rng.randint(300_000, 3_000_000) / 60_000, fails=rng.random() < 0.2, **more)

    def condition(subjects, kinds="ssssdf"):
        def test():
            if rng.random() < 0.15:
                return "n", rng.choice(timed), None
            return rng.choice(kinds), rng.choice(subjects), rng.choice([None, None, None, 0, 90])

        return [[test() for _ in range(rng.choice([1, 1, 2]))] for _ in range(rng.choice([1, 1, 2]))]

    timed = [job(f"timed{number}", times=[next(minutes) for _ in range(3)]) for number in range(3)]
    boxes = [top := job("TOP", times=[next(minutes)])]
    inside = []
    for number in range(7):
        box = boxes[-1] if number in (3, 4) else top
        member = job("INNER" if number == 2 else f"member{number}", box=box)
        # A lone f() of another member is left to the other tests: it is skipped here, and hangs AutoSys's box.
        if inside and rng.random() < 0.7:
            member.condition = condition([each for each in inside if each is not box] * 3 + timed, kinds="sssd")
        box.members.append(member)
        inside.append(member)
        boxes += [member] if number == 2 else []
    jobs = [*timed, top, *inside]
    for number in range(5):
        times = [next(minutes) for _ in range(rng.choice([0, 0, 2]))]
        jobs.append(job(f"free{number}", times=times, condition=condition(list(jobs))))
    return jobs


def autosys_starts(jobs):
    agenda = [(time, "due", index) for index, job in enumerate(jobs) for time in job.times]
    heapq.heapify(agenda)
    starts = []

    def try_to_start(job, now):
        if job.may_start(now):
            job.status, job.due = "RUNNING", False
            for member in job.members:
                try_to_start(member, now)
            if not job.members:
                starts.append((job.name, round(now * 60_000)))
                heapq.heappush(agenda, (now + job.minutes, "end", jobs.index(job)))

    while agenda:
        now, what, index = heapq.heappop(agenda)
        job = jobs[index]
        if what == "due":
            job.due = job.due or job.status != "RUNNING"
            try_to_start(job, now)
            continue
        job.status, job.ended = "FAILURE" if job.fails else "SUCCESS", now
        ended = [job]
        while (job := job.box) and all(member.status in MET_BY["d"] for member in job.members):
            job.status = "FAILURE" if any(member.status == "FAILURE" for member in job.members) else "SUCCESS"
            job.ended = now
            ended.append(job)
        for asker in jobs:
            tests = [test for tests in asker.condition for test in tests]
            if any(each is subject and each.status in MET_BY[kind] for kind, subject, _ in tests for each in ended):
                try_to_start(asker, now)
    return starts


@pytest.mark.parametrize("seed", range(20))
def test_jobs_start_when_autosys_would_start_them(tmp_path, seed):
    jobs = random_estate(random.Random(seed))
    outcomes = {job.name: {"exit": int(job.fails), "minutes": job.minutes} for job in jobs}
    estate = Estate(tmp_path, *(job.jil() for job in jobs), **outcomes)
    estate.starts(until_hour=24)
    records = [each for each in estate.simulation.all_records() if isinstance(each, Job) and each.spec.phases]
    starts = [(job.definition, job.started_at - MIDNIGHT) for job in records if job.started_at]
    expected = [(name, ms) for name, ms in autosys_starts(jobs) if ms <= 86_400_000]
    assert sorted((name, round(time.total_seconds() * 1000)) for name, time in starts) == sorted(expected)
