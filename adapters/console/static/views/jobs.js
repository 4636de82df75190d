// Jobs, newest first, a page at a time.

import { runActions, submitButton } from "../components/job-actions.js";
import { jobTable } from "../components/job-table.js";
import { badge, empty, filterBox, heading, name, pager, segments } from "../components/parts.js";
import { h } from "../dom.js";
import { number, pluralize } from "../format.js";
import { href } from "../route.js";
import { GROUPS } from "../statuses.js";
import { store } from "../store.js";

const PAGE_JOBS = 200;
const MAX_SUGGESTED = 50;

export const title = (route) => (route.params.run ? `Run #${route.params.run}` : "Jobs");

export async function load({ route, read }) {
  const { show, definition, run, before } = route.params;
  const status = GROUPS.get(show)?.statuses;
  const [jobs, runs] = await Promise.all([
    read("jobs", { status, definition, run, before, newest: true, limit: PAGE_JOBS + 1 }),
    run ? read("runs", { after: run - 1, before: Number(run) + 1 }) : [],
  ]);
  return { jobs: jobs.reverse().slice(0, PAGE_JOBS), hasOlder: jobs.length > PAGE_JOBS, run: runs[0] };
}

export function frame(route, { run, jobs = [] } = {}) {
  const groups = [...GROUPS].map(([group, { label }]) => [group, label]);
  const names = [...new Set(jobs.map((job) => job.definition))].slice(0, MAX_SUGGESTED);
  return [
    run ? runHeading(run) : heading("Jobs", null, submitButton(route.params.definition)),
    h(
      ".toolbar",
      segments("Status", route, "show", [[null, "All"], ...groups]),
      filterBox("Job definition", route, "definition", { list: "definitions" }),
      h(
        "datalist",
        { id: "definitions" },
        names.sort().map((value) => h("option", { key: value, value })),
      ),
    ),
  ];
}

export function render(data, route) {
  const { jobs, hasOlder } = data;
  const { at: _, ...filters } = route.params;
  const nothing = Object.keys(filters).length
    ? empty("No job matches.", "Try another status, or empty the filter.")
    : empty("No job has been submitted.", "Jobs appear here when a schedule, an event or a person submits them.");
  const extent = `${pluralize(jobs.length, "job")}, newest first`;
  return [
    frame(route, data),
    h(
      ".panel.fill",
      jobs.length ? jobTable(jobs, JSON.stringify(filters)) : nothing,
      (jobs.length > 0 || filters.before) && pager(route, extent, hasOlder && jobs.at(-1).id),
    ),
  ];
}

function runHeading(run) {
  const about = [
    `Run #${run.id} for ${run.date} · `,
    `${number(run.jobs - run.unfinished)} of ${pluralize(run.jobs, "job")} finished · `,
    h("a", { href: href(`why/${run.id}`) }, "Why"),
    !store.me.scope.length && [" · ", h("a", { href: href("graph", { focus: `workflow:${run.workflow}` }) }, "Graph")],
  ];
  return heading(
    [name(run.workflow), badge(run.status === "Open" ? (run.gate ?? "Open") : run.status)],
    about,
    runActions(run),
  );
}
