"""AutoSys's Job Information Language.

`syntax` reads the files into a catalog. `conditions`, `times` and `commands` each read some of one job's attributes,
and `selection` uses them to settle which jobs can be carried over. `planning` decides how each starts, and `boxes`
writes them, with `gates`, `statuses` and `stops` for what a workflow can't say by itself.
"""

from collections.abc import Sequence

from latchlog.adapters.importers.draft import Draft, Imported, Place, settle
from latchlog.adapters.importers.jil.boxes import write_jobs
from latchlog.adapters.importers.jil.commands import QUEUE
from latchlog.adapters.importers.jil.selection import select
from latchlog.adapters.importers.jil.syntax import read_catalog
from latchlog.engine.model.projects import DEFAULT_PROJECT


def import_jil(files: Sequence[str], *, timezone: str, project: str = DEFAULT_PROJECT) -> Imported:
    """The files hold JIL, and calendars as `autocal_asc` exports them. `timezone` is that of the AutoSys server."""
    catalog = read_catalog(files)

    def translate(refused: dict[Place, str]) -> Draft:
        draft = Draft(timezone, QUEUE)
        draft.notes += catalog.notes
        jobs = select(catalog, draft, refused)
        write_jobs(jobs, catalog, draft)
        draft.total = len(catalog.jobs) + len(catalog.only_updated - catalog.jobs.keys())
        draft.carried = len(jobs)
        return draft

    return settle(translate, project)
