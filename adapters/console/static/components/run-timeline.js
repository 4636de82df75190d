// A run's jobs against the clock: solid for what has happened, and hatched for what is expected.

import { h } from "../dom.js";
import { clockTime, duration, now, number } from "../format.js";
import { statusOfStep } from "../graph/run.js";
import { hrefWith } from "../route.js";
import { statusesIn, statusStyle } from "../statuses.js";
import { runAgainButton } from "./job-actions.js";
import { pageOf } from "./lists.js";
import { badge, jobLink, name, panel, time } from "./parts.js";
import { table } from "./table.js";

const PAGE_ROWS = 100;
// A `due` further off than this many times the run's length would squeeze every bar, so it is left off.
const MAX_DUE_DISTANCE = 3;

export function timelinePanel({ run, steps, estimates, critical }, route) {
  const rowOf = (step) => ({ ...step, ...spanOf(step.jobs, estimates) });
  const stepRows = [...steps.values()].map(rowOf).sort((a, b) => (a.start ?? Infinity) - (b.start ?? Infinity) || 0);
  const itemRow = (job) => rowOf({ id: `job:${job.id}`, jobs: [job], isItem: true });
  const rows = stepRows.flatMap((row) => (row.id === route.params.unfold ? [row, ...row.jobs.map(itemRow)] : row));
  const page = pageOf("timeline", rows, { size: PAGE_ROWS });
  const scale = scaleOf(stepRows, run);
  const isCritical = (row) => row.jobs.some((job) => critical.has(job.id));

  const title = (row) => [
    row.isFanOut ? foldLink(row, route) : jobLink(row.jobs[0]),
    row.isItem && h("span.tag", name(row.jobs[0].item)),
    !row.isFanOut && !row.isItem && row.name !== row.jobs[0].definition && h("span.tag", name(row.name)),
    isCritical(row) && h("span.tag.critical", "critical"),
  ];
  const axis = scale && h("span.axis", h("span", clockTime(scale.from)), h("span", clockTime(scale.until)));
  const columns = [
    { title: "Job", class: "job main", cell: title },
    { title: "Status", class: "status", cell: (row) => badge(statusOfStep(row)) },
    { title: "Start", class: "when", cell: startOf },
    { title: "Takes", class: "figure", cell: lengthOf },
    { title: [h("span.unseen", "Timeline"), axis], class: "timeline plotted", cell: (row) => bars(row, scale) },
    { title: h("span.unseen", "Actions"), class: "buttons", cell: actionsOf },
  ];
  const rowProps = (row) => ({ class: row.isItem ? "nested" : null });
  const list = { label: "Jobs", identity: page.offset, columns, rows: page.rows, keyOf: (row) => row.id, rowProps };
  return panel("Timeline", { aside: legend(scale), class: "clipped" }, table(list), page.pager);
}

/** How many of a fan-out's jobs have gone well. */
export function fanOutProgress({ jobs }) {
  const done = statusesIn("done");
  return `${number(jobs.filter((job) => done.includes(job.status)).length)}/${number(jobs.length)}`;
}

function foldLink(row, route) {
  const isOpen = route.params.unfold === row.id;
  const props = { href: hrefWith({ unfold: isOpen ? null : row.id }), "aria-expanded": isOpen };
  return [h("a.name.fold", props, name(row.name)), h("span.tag", `${fanOutProgress(row)} done`)];
}

const startOf = ({ start, hasStarted }) => start && [!hasStarted && "about ", time(new Date(start).toISOString())];
const lengthOf = ({ start, end, hasEnded, isUntimed }) =>
  start && (hasEnded ? duration(end - start) : isUntimed ? "unknown" : `~${duration(end - start)}`);
const actionsOf = (row) => !row.isFanOut && h(".actions", runAgainButton(row.jobs[0]));

/** Empty if none of the jobs has run or is expected to. */
function spanOf(jobs, estimates) {
  // The estimate for a job that failed is of its restart.
  const actual = (job) => job.started_at && job.ended_at && { start: job.started_at, end: job.ended_at, duration: 0 };
  const known = jobs.flatMap((job) => actual(job) || (estimates.get(job.id) ?? []));
  if (!known.length) return {};
  return {
    start: known.reduce((least, each) => Math.min(least, Date.parse(each.start)), Infinity),
    end: known.reduce((most, each) => Math.max(most, Date.parse(each.end)), 0),
    hasStarted: jobs.some((job) => job.started_at || job.ended_at),
    isUntimed: known.some((each) => each.duration == null),
    hasEnded: jobs.every((job) => job.ended_at),
  };
}

function scaleOf(rows, run) {
  const timed = rows.filter((row) => row.start);
  if (!timed.length) return null;
  const from = timed[0].start;
  const end = timed.reduce((most, row) => Math.max(most, row.end), from + 1);
  const due = Date.parse(run.due);
  const showsDue = due >= from && due - from <= MAX_DUE_DISTANCE * (end - from);
  const until = showsDue ? Math.max(end, due) : end;
  const showsNow = run.status === "Open" && from <= now() && now() <= until;
  const percent = (instant) => `${(100 * (instant - from)) / (until - from)}%`;
  return { from, until, percent, due: showsDue && due, present: showsNow && now() };
}

function bars(row, scale) {
  if (!scale) return null;
  const { start, end, hasStarted, hasEnded } = row;
  const bar = (kind, from, until) =>
    h(`span.${kind}`, { "--from": scale.percent(from), "--until": scale.percent(until) });
  const reached = hasEnded ? end : Math.min(end, Math.max(start, now()));
  return h(
    ".track",
    { "aria-hidden": true },
    start && !hasEnded && bar("expected", hasStarted ? reached : start, end),
    start && hasStarted && bar(`ran.${statusStyle(statusOfStep(row)).tone}`, start, reached),
    scale.present && bar("mark.present", scale.present, scale.present),
    scale.due && bar("mark.due", scale.due, scale.due),
  );
}

function legend(scale) {
  const key = (kind, text) => h("span.legend", h(`span.swatch.${kind}`), text);
  return h(
    ".legends",
    key("expected", "expected"),
    scale?.present && key("present", "now"),
    scale?.due && key("due", "due"),
  );
}
