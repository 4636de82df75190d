// The log, newest first. It follows the end unless someone is reading it.

import { get } from "../api.js";
import { isDialogOpen } from "../components/dialog.js";
import { entryTable } from "../components/entry-table.js";
import { empty, filterBox, heading, pager } from "../components/parts.js";
import { isInUse } from "../components/table.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { store } from "../store.js";

const PAGE_ENTRIES = 300;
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
  const { type, event, job, actor } = route.params;
  const filters = { type: type?.split(/[\s,]+/), event, job: job?.replace("#", ""), actor };
  const identity = JSON.stringify(route.params);
  const known = previous?.identity === identity && previous.last <= summary.position ? previous : null;
  if (known && (isInUse("Entries") || isDialogOpen())) return { ...known, isPaused: true };

  const before = Math.min(Number(route.params.before) || Infinity, summary.position + 1);
  const found = await get("log/recent", { ...filters, after: known?.last, before, limit: PAGE_ENTRIES });
  const joined = known && found.first === known.last + 1;
  const all = [...found.entries.reverse(), ...(joined ? known.rows : [])];
  const rows = all.slice(0, PAGE_ENTRIES);
  const first = all.length > rows.length ? rows.at(-1).entry.position : (joined ? known : found).first;
  return { identity, rows, first, last: found.last };
}

export function frame(route, data) {
  const isLive = data && route.at == null && !route.params.before;
  const behind = data?.isPaused && store.summary.position > data.last;
  return [
    heading("Log"),
    h(
      ".toolbar",
      filterBox("Type, such as job.*", route, "type", { list: "types" }),
      filterBox("Event", route, "event"),
      filterBox("Job id", route, "job"),
      filterBox("Actor", route, "actor"),
      h(
        "datalist",
        { id: "types" },
        TYPES.map((value) => h("option", { value })),
      ),
      isLive &&
        h("span.following", behind ? h("button", { onclick: follow }, "Paused while you read. Follow") : "Following"),
    ),
  ];
}

export function render(data, route) {
  const { rows, first, last, identity } = data;
  const extent = `Positions ${number(first)} to ${number(last)}, newest first`;
  const nothing = empty("No entry matches.", first > 1 && "Only the positions below were searched.");
  return [
    frame(route, data),
    h(
      ".panel.fill",
      rows.length ? entryTable(rows, identity) : nothing,
      pager(route, extent, first > 1 && first, rows.length ? "Older" : "Search further back"),
    ),
  ];
}

function follow() {
  const scroller = document.querySelector(".scroller");
  scroller.scrollTop = 0;
  scroller.focus();
}
