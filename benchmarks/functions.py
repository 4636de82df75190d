"""The App whose function the `call` workload runs. Its workers import this module and nothing else of the harness."""

import latchlog

# High enough for any number of callers.
app = latchlog.App(queues={"default": {"limit": 10_000}})


@app.job
def size_of(data: str) -> int:
    return len(data)
