// Workflow runs, newest first, a page at a time.

import { dateRange, filterBox, nameParams, suggestions } from "../components/filters.js";
import { labelFilters, labelParams } from "../components/labels.js";
import { olderPager } from "../components/lists.js";
import { runProgress } from "../components/overview-panels.js";
import { badge, empty, heading, id, keyTag, name, time } from "../components/parts.js";
import { table } from "../components/table.js";
import { extentOf, knownTotal, readTotal } from "../components/totals.js";
import { h } from "../dom.js";
import { href } from "../route.js";
import { runStatus } from "../statuses.js";
import { store } from "../store.js";

const PAGE_RUNS = 100;
const runLink = (run) => h("a.name", { href: href(`runs/${run.id}`) }, name(run.workflow), " ", id(run.id));
const endOf = (run) => time(run.ended_at) || (run.expected_end && !run.failed && ["about ", time(run.expected_end)]);
const COLUMNS = [
  { title: "Run", class: "main", cell: (run) => [runLink(run), keyTag(run), run.at_risk && [" ", badge("AtRisk")]] },
  { title: "Status", class: "status", cell: (run) => badge(runStatus(run)) },
  { title: "Business date", class: "when", cell: (run) => run.date },
  { title: "Progress", class: "type muted", cell: (run) => runProgress(run).text },
  { title: "End", class: "when", cell: endOf },
  { title: "Due", class: "when optional", cell: (run) => time(run.due) },
];

export const title = () => "Runs";

export async function load({ route, summary, read }) {
  const { workflow, from, to, before } = route.params;
  const filters = {
    ...nameParams(workflow, "workflow", "name_contains"),
    ...labelParams(route),
    from_date: from,
    to_date: to,
  };
  const runs = await read("runs", { ...filters, before, newest: true, limit: PAGE_RUNS + 1 });
  const hasOlder = runs.length > PAGE_RUNS;
  const total = hasOlder || before ? readTotal("runs", filters, { route, summary }) : knownTotal(runs.length);
  return { runs: runs.reverse().slice(0, PAGE_RUNS), hasOlder, total };
}

export function frame() {
  const workflows = store.labels?.filter((each) => each.kind === "workflow").map((each) => each.name) ?? [];
  return [
    heading("Runs"),
    h(
      ".toolbar",
      filterBox("Workflow", "workflow", { list: "workflows" }),
      suggestions("workflows", workflows),
      labelFilters(),
      dateRange("Business date"),
    ),
  ];
}

export function render(data, route) {
  const { runs, hasOlder, total } = data;
  const { at: _, ...filters } = route.params;
  const nothing = Object.keys(filters).length
    ? empty("No run matches.", "Try emptying the filters.")
    : empty("No workflow has been built.", "Runs appear here when a schedule or a person builds them.");
  const list = {
    label: "Runs",
    identity: JSON.stringify(filters),
    columns: COLUMNS,
    rows: runs,
    keyOf: (run) => run.id,
  };
  const extent = extentOf(runs.length, total, "run");
  return [
    frame(),
    h(
      ".panel.fill",
      runs.length ? table(list) : nothing,
      (runs.length > 0 || filters.before) && olderPager(route, extent, hasOlder && runs.at(-1).id),
    ),
  ];
}
