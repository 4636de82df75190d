// A table that draws only the rows in sight, and holds them still when new ones arrive above.

import { h } from "../dom.js";
import { requestRender } from "../store.js";

const ROW_PX = 38;
const OVERSCAN_ROWS = 8;
const places = new Map();

/** A column is `{ title, cell(row), class }`. Another `identity` starts again from the top. */
export function table({ label, identity, columns, rows, keyOf, rowProps }) {
  if (places.get(label)?.identity !== identity) places.set(label, { identity, top: 0, keys: [] });
  const place = places.get(label);
  const keys = rows.map(keyOf);
  const anchor = Math.floor(place.top / ROW_PX);
  const moved = place.top > 0 ? keys.indexOf(place.keys[anchor]) : -1;
  if (moved >= 0) place.top += (moved - anchor) * ROW_PX;
  place.keys = keys;

  const inSight = Math.ceil(innerHeight / ROW_PX);
  const first = Math.max(0, Math.min(Math.floor(place.top / ROW_PX), rows.length - inSight) - OVERSCAN_ROWS);
  const last = Math.min(rows.length, first + inSight + 2 * OVERSCAN_ROWS);
  const spacer = (key, count) =>
    count > 0 && h("tr.spacer", { key, "aria-hidden": true, "--height": `${count * ROW_PX}px` });
  const line = (row, offset) =>
    h(
      "tr",
      { key: keys[first + offset], "aria-rowindex": first + offset + 2, ...rowProps?.(row) },
      columns.map((column) => h("td", { class: column.class }, column.cell(row))),
    );

  const top = place.top;
  const scroller = {
    key: identity,
    tabindex: 0,
    role: "group",
    "aria-label": label,
    "--row": `${ROW_PX}px`,
    onkeydown: moveBetweenRows,
    onscroll({ target }) {
      place.top = target.scrollTop;
      requestRender();
    },
    patched(element) {
      if (element !== place.element || (moved >= 0 && moved !== anchor)) element.scrollTop = top;
      place.element = element;
    },
  };
  return h(
    ".scroller",
    scroller,
    h(
      "table",
      { "aria-rowcount": rows.length + 1 },
      h(
        "thead",
        h(
          "tr",
          columns.map((column) => h("th", { scope: "col", class: column.class }, column.title)),
        ),
      ),
      h("tbody", spacer("above", first), rows.slice(first, last).map(line), spacer("below", rows.length - last)),
    ),
  );
}

function moveBetweenRows(event) {
  const row = event.target.closest("tbody tr");
  const neighbour = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[event.key];
  const target = neighbour?.querySelector("a, button");
  if (!target) return;
  event.preventDefault();
  target.focus({ preventScroll: true });
  neighbour.scrollIntoView({ block: "nearest" });
}

/** Whether someone is reading or working in the table, so that replacing its rows would disturb them. */
export function isInUse(label) {
  const { element, top } = places.get(label) ?? {};
  return Boolean(element?.isConnected) && (top > 0 || element.querySelector("tbody").contains(document.activeElement));
}
