// Jobs, newest first, a page at a time.

import { readCatalog } from "../catalog.js";
import { dateRange, exactName, filterBox, nameParams, segments, suggestions } from "../components/filters.js";
import { runActions } from "../components/job-actions.js";
import { jobTable } from "../components/job-table.js";
import { labelFilters, labelParams } from "../components/labels.js";
import { olderPager } from "../components/lists.js";
import { badge, empty, heading, name } from "../components/parts.js";
import { runProgress } from "../components/resources.js";
import { submitButton } from "../components/submit.js";
import { h } from "../dom.js";
import { pluralize, words } from "../format.js";
import { href } from "../route.js";
import { LIVE_GROUPS, liveCount, runStatus, statusesIn } from "../statuses.js";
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
  return { jobs: jobs.reverse().slice(0, PAGE_JOBS), hasOlder: jobs.length > PAGE_JOBS, run: runs[0], catalog };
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
      labelFilters(catalog),
      dateRange("Business date"),
    ),
  ];
}

export function render(data, route) {
  const { jobs, hasOlder } = data;
  const { at: _, ...filters } = route.params;
  const nothing = Object.keys(filters).length
    ? empty("No job matches.", "Try another status, or empty the filter.")
    : empty("No job has been submitted.", "Jobs appear here when a schedule, an event or a person submits them.");
  return [
    frame(route, data),
    h(
      ".panel.fill",
      jobs.length ? jobTable(jobs, JSON.stringify(filters)) : nothing,
      (jobs.length > 0 || filters.before) && olderPager(route, extentOf(data, filters), hasOlder && jobs.at(-1).id),
    ),
  ];
}

// Finished jobs are not counted, as that would read the whole history at each refresh.
function extentOf({ jobs, hasOlder }, { show, before, ...others }) {
  const isCounted = LIVE_GROUPS.includes(show) && !Object.keys(others).length && (hasOlder || before);
  if (isCounted) return `${jobs.length} of ${pluralize(liveCount(store.summary, show), "job")}, newest first`;
  return `${pluralize(jobs.length, "job")}, newest first${hasOlder ? ". There are older ones" : ""}`;
}

function runHeading(run) {
  const about = [
    `Run #${run.id} for ${run.date} · `,
    `${runProgress(run).text} · `,
    h("a", { href: href(`runs/${run.id}`) }, "Graph and timeline"),
  ];
  return heading([name(run.workflow), badge(runStatus(run))], about, runActions(run));
}
