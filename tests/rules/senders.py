"""A few weeks at a site that gets one file for each run of a job, from a sender with habits of its own."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import islice, pairwise
from random import Random

from latchlog.engine.model.entries import UNSTAMPED, FileArrived
from latchlog.engine.rules.time.cron import dates_from
from latchlog.engine.rules.time.days import business_date, is_built
from latchlog.engine.rules.time.zones import zone
from tests.rules.harness import Bench, at

HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
# The weeks that follow have Easter, and a clock change on each side of the Atlantic.
START = at("2027-03-08")


@dataclass
class Site:
    days: str = "* * *"
    settings: str = ""
    schedule: str = ""
    job: str = ""
    other_days: str | None = None

    def definitions(self, hour):
        crons = {"Main": self.days} | ({"Other": self.other_days} if self.other_days else {})
        schedules = (
            f"{name}: {{cron: '0 {hour} {days}', build: {name}, missed: all, {self.schedule}}}"
            for name, days in crons.items()
        )
        return f"""
        {self.settings}
        calendars: {{Bank: {{holidays: [2027-03-17, 2027-03-26, 2027-03-29]}}}}
        events: {{Feed: {{}}}}
        jobs:
          Load: {{run: load, wait: [{{event: Feed, clears: true}}], {self.job}}}
          LoadToo: {{run: load, wait: [{{event: Feed, clears: true}}]}}
          Tidy: {{run: tidy}}
        workflows:
          Main: {{jobs: {{Load: {{}}, Tidy: {{}}}}}}
          Other: {{jobs: {{LoadToo: {{}}}}}}
        schedules: {{{", ".join(schedules)}}}
        """


SITES = {
    "daily": Site(),
    "weekdays": Site(days="* * mon-fri"),
    "tuesday to saturday": Site(days="* * tue-sat"),
    "bank days": Site(schedule="calendar: Bank"),
    "twice a week": Site(days="* * mon,thu"),
    "weekly": Site(days="* * mon"),
    "monthly": Site(days="1 * *"),
    "day starts at six": Site(days="* * mon-fri", settings="day_starts: '06:00'"),
    "in London": Site(settings="timezone: Europe/London"),
    "schedule in Tokyo": Site(days="* * mon-fri", schedule="timezone: Asia/Tokyo"),
    "schedule in New York": Site(schedule="timezone: America/New_York"),
    "job on some days": Site(job="frequencies: [{name: Some, days: [mon, wed, fri]}]"),
    "job on Mondays": Site(job="frequencies: [{name: Some, days: [mon]}]"),
    "two jobs": Site(days="* * mon-fri", other_days="* * sat"),
}

# The job's hour, the hours from then to the sender's usual time, and by how many hours that varies either way.
HABITS = {
    "before the job": (18, -3, 2),
    "any time of day": (22, -11, 9),
    "the job waits": (18, 2, 1.5),
    "the job waits past midnight": (22, 2, 1.5),
    "the job waits from midnight": (0, 9, 4),
    "around the job": (7, 0, 2),
    "around midnight": (2, -2, 0.5),
    "the evening before": (2, -6, 0.5),
    "some time the evening before": (2, -6, 2.5),
    "the afternoon before": (7, -16, 1.5),
    "the evening of the last run": (2, 18, 1.5),
}

NAMES = {
    "undated": lambda file: "feed",
    "numbered": lambda file: f"feed_20200101_{file.date.toordinal()}",
    "for its date": lambda file: f"feed_{file.date:%Y%m%d}",
    "a day behind": lambda file: f"feed_{file.date - DAY}",
    "a day ahead": lambda file: f"feed_{file.date + DAY}",
    "for the last run": lambda file: f"feed_{file.date_before}",
    "day written": lambda file: f"feed_{file.written:%Y%m%d}",
    "time written": lambda file: f"feed_{file.written:%Y%m%d_%H%M%S}",
}

MISHAPS = ("none", "late files", "outage", "schedule held")


@dataclass
class File:
    date: date
    date_before: date
    job_time: datetime
    written: datetime
    is_correction: bool = False


class Weeks:
    """Plans the files, which a test may add to before it plays them."""

    def __init__(self, site, habit, names, mishap="none", *, seed=0, runs=12):
        self.random = Random(f"{site} {habit} {names} {mishap} {seed}")
        self.name = NAMES[names]
        self.mishap = mishap
        hour, usual, spread = HABITS[habit]
        yaml = SITES[site].definitions(hour)
        self.sim = Bench(yaml, start=START.isoformat())
        definitions = self.sim.state.definitions
        self.zone = definitions.schedules["Main"].timezone or definitions.timezone
        skipped = self.random.randrange(5)
        times = _job_times(definitions, skipped + runs + 1)[skipped:]
        self.files = []
        for (date_before, time_before), (day, time) in pairwise(times):
            hours = usual + self.random.uniform(-spread, spread)
            if mishap == "late files" and self.random.random() < 0.2:
                hours += self.random.uniform(3, 10)
            written = (time_before if habit == "the evening of the last run" else time) + hours * HOUR
            if self.files:
                written = max(written, self.files[-1].written + HOUR)
            self.files.append(File(day, date_before, time, written.astimezone(zone(self.zone))))
        first = self.files[0]
        self.sim = Bench(yaml, start=(min(first.written, first.job_time) - HOUR / 2).isoformat())

    def correct(self, file, after):
        correction = File(file.date, file.date_before, file.job_time, file.written + after, is_correction=True)
        self.files = sorted([*self.files, correction], key=lambda each: each.written)
        return correction

    def business_date(self, moment):
        return business_date(self.sim.state.definitions, moment, self.zone)

    def play(self):
        sim = self.sim
        trouble_at = self.files[len(self.files) // 2].written - self.random.uniform(0, 12) * HOUR
        length = self.random.uniform(3, 60) * HOUR
        steps = [(file.written, lambda file=file: self._send(file)) for file in self.files]
        if self.mishap == "outage":
            steps.append((trouble_at, lambda: sim.down(length)))
        elif self.mishap == "schedule held":
            steps.append((trouble_at, lambda: sim.send("schedule.hold", schedule="Main")))
            steps.append((trouble_at + length / 3, lambda: sim.send("schedule.release", schedule="Main")))
        for time, step in sorted(steps, key=lambda pair: pair[0]):
            sim.advance(max(time - sim.now, timedelta(0)))
            step()
        return sim

    def _send(self, file):
        path = f"/in/{self.name(file)}{'_v2' * file.is_correction}.csv"
        data = {"path": path, "size": 1, "digest": f"{file.date}{' again' * file.is_correction}"}
        self.sim.report(FileArrived(*UNSTAMPED, "Feed", path, data["digest"], data))


def _job_times(definitions, count):
    times = []
    for name, schedule in definitions.schedules.items():
        dates = dates_from(definitions, schedule, START)
        times += islice((pair for pair in dates if name == "Other" or is_built(definitions, "Load", pair[0])), count)
    return sorted(times)[:count]
