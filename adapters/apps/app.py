"""Definitions written in Python, with functions as their jobs."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, overload

from latchlog.adapters.apps import JOB_ATTRIBUTE
from latchlog.adapters.apps.functions import JobFunction

F = TypeVar("F", bound=Callable[..., Any])


class Declaration(NamedTuple):
    """One definition as it was written, and where. The App's own settings have no `section` or `name`."""

    section: str
    name: str
    keys: dict[str, Any]
    file: str
    line: int
    function: JobFunction | None = None


class App:
    """A set of definitions. Every method takes the keys that a file has in that place, and `App` the top-level ones.

    app = latchlog.App(timezone="Europe/London")

    @app.job(retries=2)
    def total(prices: list[int], tax: int = 1) -> int:
        return sum(prices) + tax

    app.schedule("Nightly", cron="0 2 * * *", submit=total, parameters={"prices": [1, 2]})
    """

    def __init__(self, **settings: Any) -> None:
        self.declarations = [Declaration("", "", settings, *_caller())]

    @overload
    def job(self, function: F, /) -> F: ...

    @overload
    def job(self, /, *, name: str | None = None, **keys: Any) -> Callable[[F], F]: ...

    def job(self, function: F | None = None, /, *, name: str | None = None, **keys: Any) -> F | Callable[[F], F]:
        """Makes a function a job, named after it. Calling the function still just calls it."""
        file, line = _caller()

        def declare(function: F) -> F:
            job = JobFunction(function, name or function.__name__)
            setattr(function, JOB_ATTRIBUTE, job)
            self.declarations.append(Declaration("jobs", job.name, keys, file, line, job))
            return function

        if function is not None and not callable(function):
            raise TypeError(f"app.job takes a function; to name its job, write @app.job(name={function!r})")
        return declare if function is None else declare(function)

    def event(self, name: str, /, **keys: Any) -> str:
        """Defines an event, and returns its name."""
        self.declarations.append(Declaration("events", name, keys, *_caller()))
        return name

    def workflow(self, name: str, /, **keys: Any) -> str:
        """Defines a workflow, and returns its name. A function stands for its job's name.

        app.workflow("Close", jobs={load: {}, report: {"after": load}})
        """
        self.declarations.append(Declaration("workflows", name, keys, *_caller()))
        return name

    def schedule(self, name: str, /, **keys: Any) -> str:
        """Defines a schedule, and returns its name."""
        self.declarations.append(Declaration("schedules", name, keys, *_caller()))
        return name


def _caller() -> tuple[str, int]:
    frame = sys._getframe(2)
    return frame.f_code.co_filename, frame.f_lineno
