"""An engine to be killed. Its log is a file with a line for each launch and each outcome, written before either counts.

It takes a folder and the number of jobs to have launched, and exits when they have all ended.
"""

import asyncio
import os
import sys
from pathlib import Path

from msgspec import json

from latchlog.engine.model.launches import Launch
from tests.tasks.harness import Site, ends
from tests.waiting import until


def read_log(root):
    lines = [json.decode(line) for line in (root / "log").read_bytes().split(b"\n") if line.endswith(b"]")]
    launches = [json.decode(line[1], type=Launch) for line in lines if line[0] == "launch"]
    return launches, {line[1]: line[2] for line in lines if line[0] == "end"}


class LoggingSite(Site):
    def __init__(self, root):
        super().__init__(root)
        self.log = os.open(root / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.launches, self.outcomes = read_log(root)

    def write(self, *line):
        os.write(self.log, b"\n" + json.encode(line))

    def report(self, report):
        for ended in ends([report]):
            self.write("end", ended.job, ended.error or ended.exit_code)
            self.outcomes[ended.job] = ended
        return super().report(report)


async def main(root, total):
    site = LoggingSite(root)
    async with site.runner() as runner:
        unfinished = [launch for launch in site.launches if launch.job not in site.outcomes]
        for report in await runner.recover(unfinished, [launch.tasks[0].id for launch in unfinished]):
            await site.report(report)
        runner.recovered()
        print("recovered", flush=True)
        for job in range(len(site.launches) + 1, total + 1):
            await until(lambda job=job: job - len(site.outcomes) <= 8)
            launch = site.launch("echo $LATCHLOG_JOB_ID >> runs; sleep 0.03; exit 7", job=job)
            site.write("launch", json.encode(launch).decode())
            await asyncio.sleep(0.001)
            runner.launch(launch)
        await until(lambda: len(site.outcomes) == len(read_log(root)[0]))


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2])))
