"""The error of a job that was waited for and did not succeed."""

from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.model.views import JobView


class JobFailed(LatchlogError):
    """A job did not succeed. `job` has its status, exit code and description. The traceback is in its output."""

    def __init__(self, job: JobView) -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        job = self.job
        reason = f" ({job.reason})" if job.reason else ""
        description = f": {job.description}" if job.description else ""
        return f"job {job.id} ({job.definition}) ended {job.status}{reason}{description}"
