// The log, newest first. It follows the end unless someone is reading it.

import { isDialogOpen } from "../components/dialog.js";
import { entryTable } from "../components/entry-table.js";
import { dateRange, filterBox, nameParams, periodOf, suggestions } from "../components/filters.js";
import { labelFilters, labelParams } from "../components/labels.js";
import { olderPager } from "../components/lists.js";
import { empty, heading } from "../components/parts.js";
import { isTableInUse } from "../components/table.js";
import { extentOf, knownTotal, readLogTotal } from "../components/totals.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { refreshNow } from "../live.js";
import { store } from "../store.js";

const PAGE_ENTRIES = 200;
const TYPES = [
  "event.*",
  "job.*",
  "task.*",
  "run.*",
  "alert.*",
  "schedule.*",
  "command.*",
  "engine.*",
  "trigger.fired",
];

export const title = () => "Log";

export async function load({ route, summary, read, previous }) {
  const filters = { ...filtersOf(route.params, summary.timezone), ...labelParams(route) };
  const identity = JSON.stringify(route.params);
  const known = previous?.identity === identity && previous.last <= summary.position ? previous : null;
  if (known && (isTableInUse() || isDialogOpen())) return { ...known, isPaused: true };

  const before = Math.min(Number(route.params.before) || Infinity, summary.position + 1);
  const found = await read("log/recent", { ...filters, after: known?.last, before, limit: PAGE_ENTRIES });
  const joined = known && found.first === known.last + 1;
  const all = [...found.entries.reverse(), ...(joined ? known.rows : [])];
  const rows = all.slice(0, PAGE_ENTRIES);
  const first = all.length > rows.length ? rows.at(-1).entry.position : (joined ? known : found).first;
  const isWhole = first <= 1 && !route.params.before;
  const total = isWhole ? knownTotal(rows.length) : totalOf(filters, { route, summary });
  return { identity, rows, first, last: found.last, total };
}

function totalOf(filters, { route, summary }) {
  const seesAll = !Object.values(filters).some(Boolean) && !store.me.scope.length;
  return seesAll ? knownTotal(summary.position) : readLogTotal("entries", filters, { route, summary });
}

function filtersOf({ type, event, job, actor, from, to }, timeZone) {
  const id = /^#?(\d{1,15})$/.exec(job ?? "")?.[1];
  return {
    type: type?.match(/[^\s,]+/g)?.map((each) => (each.includes("*") ? each : `*${each}*`)),
    ...nameParams(event, "event", "event_contains"),
    ...nameParams(actor, "actor", "actor_contains"),
    ...(id ? { job: id } : { job_contains: job }),
    ...periodOf({ from, to }, timeZone),
  };
}

export function frame(route, data) {
  const isLive = data && route.at == null && !route.params.before;
  const behind = data?.isPaused && store.summary.position > data.last;
  return [
    heading("Log"),
    h(
      ".toolbar",
      filterBox("Type", "type", { list: "types" }),
      filterBox("Event", "event"),
      filterBox("Job id or name", "job"),
      filterBox("Actor", "actor"),
      labelFilters(),
      dateRange("Date"),
      suggestions("types", TYPES),
      isLive &&
        h("span.following", behind ? h("button", { onclick: follow }, "Paused while you read. Follow") : "Following"),
    ),
  ];
}

export function render(data, route) {
  const { rows, first, last, identity, total } = data;
  const hasAll = !route.params.before && total.value?.count === rows.length && rows.length < PAGE_ENTRIES;
  const hasOlder = first > 1 && !hasAll;
  const nothing = hasOlder
    ? empty("No entry matches.", `Only positions ${number(first)} to ${number(last)} were searched.`)
    : empty("No entry matches.");
  const extent = extentOf(rows.length, total, "entry");
  return [
    frame(route, data),
    h(
      ".panel.fill",
      rows.length ? entryTable(rows, identity) : nothing,
      olderPager(route, extent, hasOlder && first, rows.length ? "Older" : "Search further back"),
    ),
  ];
}

function follow() {
  const scroller = document.querySelector(".scroller");
  scroller.scrollTop = 0;
  scroller.focus();
  refreshNow();
}
