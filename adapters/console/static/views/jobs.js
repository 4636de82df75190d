// Jobs, newest first, a page at a time.

import { readCatalog } from "../catalog.js";
import { dateRange, exactName, filterBox, nameParams, segments, suggestions } from "../components/filters.js";
import { runActions } from "../components/job-actions.js";
import { jobTable } from "../components/job-table.js";
import { labelFilters, labelParams } from "../components/labels.js";
import { olderPager } from "../components/lists.js";
import { runProgress } from "../components/overview-panels.js";
import { badge, empty, heading, name } from "../components/parts.js";
import { submitButton } from "../components/submit.js";
import { extentOf, knownTotal, readTotal } from "../components/totals.js";
import { h } from "../dom.js";
import { words } from "../format.js";
import { href } from "../route.js";
import { runStatus, statusesIn } from "../statuses.js";
import { store } from "../store.js";

const PAGE_JOBS = 100;

export const title = (route) => (route.params.run ? `Run #${route.params.run}` : "Jobs");

export async function load({ route, summary, read }) {
  const { show, definition, run, from, to, before } = route.params;
  const filters = {
    status: statusesIn(show, summary),
    ...nameParams(definition, "definition", "name_contains"),
    ...labelParams(route),
    run,
    from_date: from,
    to_date: to,
  };
  const [jobs, runs, catalog] = await Promise.all([
    read("jobs", { ...filters, before, newest: true, limit: PAGE_JOBS + 1 }),
    run ? read("runs", { after: run - 1, before: Number(run) + 1 }) : [],
    readCatalog(read, summary),
  ]);
  const hasOlder = jobs.length > PAGE_JOBS;
  const total = hasOlder || before ? readTotal("jobs", filters, { route, summary }) : knownTotal(jobs.length);
  return { jobs: jobs.reverse().slice(0, PAGE_JOBS), hasOlder, total, run: runs[0], catalog };
}

export function frame(route, { run, catalog, jobs = [] } = {}) {
  const groups = Object.keys(store.summary.status_groups).map((group) => [group, words(group)]);
  const names = jobs.map((job) => job.definition);
  return [
    run ? runHeading(run) : heading("Jobs", null, submitButton(catalog, exactName(route.params.definition))),
    h(
      ".toolbar",
      segments("Status", route, "show", [[null, "All"], ...groups]),
      filterBox("Job definition", "definition", { list: "definitions" }),
      suggestions("definitions", names),
      labelFilters(),
      dateRange("Business date"),
    ),
  ];
}

export function render(data, route) {
  const { jobs, hasOlder, total } = data;
  const extent = extentOf(jobs.length, total, "job");
  const { at: _, ...filters } = route.params;
  const nothing = Object.keys(filters).length
    ? empty("No job matches.", "Try another status, or empty the filter.")
    : empty("No job has been submitted.", "Jobs appear here when a schedule, an event or a person submits them.");
  return [
    frame(route, data),
    h(
      ".panel.fill",
      jobs.length ? jobTable(jobs, JSON.stringify(filters)) : nothing,
      (jobs.length > 0 || filters.before) && olderPager(route, extent, hasOlder && jobs.at(-1).id),
    ),
  ];
}

function runHeading(run) {
  const about = [
    `Run #${run.id} for ${run.date} · `,
    `${runProgress(run).text} · `,
    h("a", { href: href(`runs/${run.id}`) }, "Graph and timeline"),
  ];
  return heading([name(run.workflow), badge(runStatus(run))], about, runActions(run));
}
