"""Real engines and agents, as processes."""

import signal
import subprocess
from collections import Counter

from tests.http.helpers import do, new_token
from tests.program import PROGRAM, environment
from tests.waiting import eventually

AWAIT_GO = "for _ in $(seq 3000); do [ -e go ] && break; sleep 0.05; done"

DEFINITIONS = f"""
agent_groups: {{pool: [one, two]}}
queues: {{single: {{limit: 1}}}}
events:
  Work: {{}}
  Moved: {{files: [{{directory: inbox, move_to: taken, settle: 50ms, agent: one}}]}}
  Left: {{files: [{{directory: shelf, settle: 50ms, agent: one}}]}}
jobs:
  Local: {{run: 'true'}}
  Count: {{agent: one, run: 'echo rows=$PLACE > "$LATCHLOG_RESULT_FILE"'}}
  Garble: {{agent: one, run: 'echo 42 > "$LATCHLOG_RESULT_FILE"', retries: {{count: 1}}}}
  Where: {{agent: one, run: 'echo $PLACE'}}
  Quick:
    agent: pool
    run: echo $LATCHLOG_JOB_ID >> runs; echo $PLACE; sleep 0.05
    wait: [{{event: Work, auto_submit: always, clears: true}}]
  Hold:
    agent: one
    run: echo $LATCHLOG_JOB_ID >> runs; echo begun; {AWAIT_GO}; echo done; touch ended; exit 7
  Single: {{agent: one, queue: single, run: 'echo $LATCHLOG_JOB_ID >> runs; {AWAIT_GO}'}}
  Timed: {{agent: one, max_run_time: 8s, run: '{AWAIT_GO}; touch ended'}}
  Overlong: {{agent: one, max_run_time: 2s, run: 'sleep 3; touch overlong'}}
  Phased:
    agent: pool
    phases:
      - {{name: a, tasks: {{x: {{run: 'echo $PLACE'}}, y: {{run: cat, input_from: x}}}}}}
      - {{name: b, before: [{{run_job: Local, blocking: true}}], tasks: {{z: {{run: 'echo $PLACE'}}}}}}
  Loud: {{agent: one, run: seq 600000}}
  Tell:
    agent: one
    run: echo "$WORD"; printf %s "$WORD" | cksum; echo "token:$LATCHLOG_TOKEN"
    env: {{WORD: "[[Word]]"}}
"""


class Agent:
    """Its tasks see its home's name as $PLACE."""

    def __init__(self, home, name, urls, token, env=None):
        self.env = env or {}
        self.home, self.name, self.urls, self.token, self.process = home, name, urls, token, None
        self.log_file = home.with_name(f"{home.name}.out")

    def start(self):
        variables = {"LATCHLOG_URL": ",".join(self.urls), "LATCHLOG_TOKEN": self.token, "PLACE": self.home.name}
        with self.log_file.open("wb") as output:
            self.process = subprocess.Popen(
                [*PROGRAM, "agent", "--name", self.name, "--home", self.home],
                env=environment() | variables | self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        return self

    def says(self, text):
        eventually(lambda: text in self.output or self.process.poll() is not None)
        assert text in self.output
        return self

    def connected(self):
        return self.says("is connected to")

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(60)

    def kill(self):
        return self.stop(signal.SIGKILL)

    @property
    def output(self):
        return self.log_file.read_text(errors="replace")


class Site:
    """An engine, its agents, and the folder in which their jobs work."""

    def __init__(self, folder, server):
        self.folder, self.server, self.http, self.agents = folder, server, server.http(), []
        self.urls = [server.url]

    def agent(self, name="one", home=None, token=None, env=None):
        token = token or new_token(self.server, "agent", name)
        self.agents.append(Agent(self.folder / (home or name), name, self.urls, token, env))
        return self.agents[-1].start()

    def submit(self, job):
        return do(self.http, "job.submit", job=job).raise_for_status().json()["id"]

    def act(self, action, job):
        do(self.http, f"job.{action}", job=job).raise_for_status()

    def get(self, path, **params):
        return self.http.get(f"/v1/{path}", params=params).raise_for_status()

    def job(self, id):
        return self.get(f"jobs/{id}").json()

    def reaches(self, id, status):
        return eventually(lambda: (job := self.job(id))["status"] == status and job)

    def running(self, definition):
        return self.reaches(self.submit(definition), "Running")["id"]

    def output(self, id, **params):
        return self.get(f"jobs/{id}/output", **params).text

    def status(self):
        return self.get("status").json()

    def alerts(self):
        return [alert["kind"] for alert in self.status()["alerts"]]

    def runs(self):
        path = self.folder / "runs"
        return Counter(map(int, path.read_text().split() if path.exists() else ()))

    def go(self):
        (self.folder / "go").touch()

    def close(self):
        self.go()
        self.http.close()
        for agent in self.agents:
            agent.kill()
            assert "Traceback" not in agent.output, agent.output
