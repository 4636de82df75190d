import shutil
import time
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlencode

import latchlog
from benchmarks.engines import NO_OP, execute_all, job_doing
from benchmarks.histories import RARE, mixed_history
from benchmarks.servers import serving
from benchmarks.trial import Failed, Skipped, Trial, check_count
from benchmarks.workload import OURS, Side, Target, Workload
from latchlog import SubmitJob
from latchlog.engine.model.commands import BuildWorkflow
from latchlog.engine.model.definitions import (
    After,
    Definitions,
    Resource,
    Schedule,
    Wait,
    WorkflowDefinition,
    WorkflowJob,
)
from tests.chromium import FLAGS

ENTRIES, DEFINITIONS, LIVE_JOBS = 1_000_000, 2_000, 10_000
RUN_JOBS, SCHEDULES = 200, 200
VIEWS = [
    *("overview", "jobs", "job", "events", "event", "graph", "log", "runs", "run"),
    *("schedules", "approvals", "resources", "definitions", "definition", "reports"),
]
# These open at once, and then fill a panel from a read that searches the log or simulates.
FILLED_LATER = ["schedules", "definition", "reports"]
PATIENCE_MS = 600_000
OPEN = "main[aria-busy=false] .view"


async def prepare(trial: Trial) -> None:
    await mixed_history(trial, trial.scaled(ENTRIES))


async def measure(trial: Trial) -> None:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None or not find_spec("playwright"):
        raise Skipped("Chromium or Playwright is not installed: pip install -e '.[test]'")
    from playwright.async_api import async_playwright

    shutil.copytree((await mixed_history(trial, trial.scaled(ENTRIES))).home, trial.home)
    places, definition_count = await _set_scene(trial)
    async with serving(trial, trial.home, defining=False) as server, async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        page = await browser.new_page()
        page.set_default_timeout(PATIENCE_MS)
        await page.goto(f"{server.url}/#/resources?find=none")
        await page.get_by_label("Token").fill(server.token)
        await page.keyboard.press("Enter")
        await page.wait_for_selector(OPEN)
        for view in VIEWS:
            opened_s, filled_s = await _visit(page, places[view])
            trial.record(**{f"{view}_s": opened_s} | ({f"{view}_filled_s": filled_s} if view in FILLED_LATER else {}))
        await _visit(page, "definitions")
        check_count("definitions reached", found=await _rows_reached(page, "Next"), expected=definition_count)
        await _visit(page, "jobs?definition=Live")
        check_count("live jobs reached", found=await _rows_reached(page, "Older"), expected=trial.scaled(LIVE_JOBS))
        await browser.close()


async def _set_scene(trial: Trial) -> tuple[dict[str, str], int]:
    """Gives the address of each view, and the number of definitions."""
    names = [f"Live{number}" for number in range(trial.scaled(DEFINITIONS))]
    steps = [f"Step{number}" for number in range(trial.scaled(RUN_JOBS))]
    members = {name: WorkflowJob((After(steps[place // 2]),) if place else ()) for place, name in enumerate(steps)}
    async with latchlog.open(trial.home) as engine:
        definitions = await engine.definitions()
        definitions = Definitions(
            events=definitions.events,
            jobs=definitions.jobs | dict.fromkeys([*names, *steps], job_doing(NO_OP, Wait("Never"))),
            workflows={"Night": WorkflowDefinition(members)},
            schedules={f"Daily{each}": Schedule("0 3 * * *", submit=RARE) for each in range(trial.scaled(SCHEDULES))},
            resources={"Database": Resource()},
        )
        await engine.apply(definitions)
        run = (await engine.execute(BuildWorkflow("Night"))).id
        await execute_all(engine, [SubmitJob(names[each % len(names)]) for each in range(trial.scaled(LIVE_JOBS))])
        (job,) = await engine.jobs(names[0], limit=1)
    places = {view: view for view in VIEWS} | {
        "job": f"jobs/{job.id}",
        "run": f"runs/{run}",
        "event": f"events?{urlencode({'name': RARE})}",
        "definition": f"definitions?{urlencode({'kind': 'job', 'name': RARE})}",
    }
    sections = (definitions.events, definitions.jobs, definitions.workflows, definitions.schedules)
    return places, sum(map(len, sections))


async def _visit(page: Any, place: str) -> tuple[float, float]:
    """The seconds until the view is painted, and until each of its panels is filled."""
    began_s = time.perf_counter()
    await _until_painted(page, "location.hash = argument", f"#/{place}")
    opened_s = time.perf_counter() - began_s
    await page.wait_for_function("() => !document.querySelector('main .pending')")
    filled_s = time.perf_counter() - began_s
    if problems := await page.locator("main [role=alert]").all_text_contents():
        raise Failed(f"the console says at {place}: {problems[0]}")
    return opened_s, filled_s


async def _until_painted(page: Any, action: str, argument: Any) -> None:
    await page.evaluate(
        f"""async (argument) => {{
            await new Promise((changed) => {{ addEventListener("hashchange", changed, {{ once: true }}); {action}; }});
            do await new Promise(requestAnimationFrame); while (!document.querySelector("{OPEN}"));
            await new Promise((painted) => setTimeout(painted));
        }}""",
        argument,
    )


async def _rows_reached(page: Any, turn: str) -> int:
    """Goes through every page of the table on show."""
    keys: set[str] = set()
    button = page.locator(".pager button[aria-disabled=false]", has_text=turn)
    while True:
        keys.update(await page.locator("tbody tr").evaluate_all("rows => rows.map(row => row.dataset.key)"))
        if not await button.count():
            return len(keys)
        await _until_painted(page, "argument.click()", await button.element_handle())


WORKLOAD = Workload(
    "Time to open each view of the console, with 2,000 definitions, 10,000 live jobs and 1,000,000 entries",
    {OURS: Side(measure, prepare)},
    [*(Target(f"{view}_s", at_most=0.5) for view in VIEWS), *(Target(f"{view}_filled_s") for view in FILLED_LATER)],
)
