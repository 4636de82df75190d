// The log, newest first. It follows the end unless someone is reading it.

import { get } from "../api.js";
import { isDialogOpen } from "../components/dialog.js";
import { entryTable } from "../components/entry-table.js";
import { dateRange, filterBox, nameParams, periodOf, suggestions } from "../components/filters.js";
import { olderPager } from "../components/lists.js";
import { empty, heading } from "../components/parts.js";
import { isTableInUse } from "../components/table.js";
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

export async function load({ route, summary, previous }) {
  const filters = filtersOf(route.params, summary.timezone);
  const identity = JSON.stringify(route.params);
  const known = previous?.identity === identity && previous.last <= summary.position ? previous : null;
  if (known && (isTableInUse() || isDialogOpen())) return { ...known, isPaused: true };

  const before = Math.min(Number(route.params.before) || Infinity, summary.position + 1);
  const found = await get("log/recent", { ...filters, after: known?.last, before, limit: PAGE_ENTRIES });
  const joined = known && found.first === known.last + 1;
  const all = [...found.entries.reverse(), ...(joined ? known.rows : [])];
  const rows = all.slice(0, PAGE_ENTRIES);
  const first = all.length > rows.length ? rows.at(-1).entry.position : (joined ? known : found).first;
  return { identity, rows, first, last: found.last };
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
      dateRange("Date"),
      suggestions("types", TYPES),
      isLive &&
        h("span.following", behind ? h("button", { onclick: follow }, "Paused while you read. Follow") : "Following"),
    ),
  ];
}

export function render(data, route) {
  const { rows, first, last, identity } = data;
  const extent = `Positions ${number(first)} to ${number(last)} of ${number(store.summary.position)}, newest first`;
  const nothing = empty("No entry matches.", first > 1 && "Only the positions below were searched.");
  return [
    frame(route, data),
    h(
      ".panel.fill",
      rows.length ? entryTable(rows, identity) : nothing,
      olderPager(route, extent, first > 1 && first, rows.length ? "Older" : "Search further back"),
    ),
  ];
}

function follow() {
  const scroller = document.querySelector(".scroller");
  scroller.scrollTop = 0;
  scroller.focus();
  refreshNow();
}
