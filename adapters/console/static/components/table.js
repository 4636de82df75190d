// A page of rows that scrolls under its headings. It is one stop for Tab: the arrow keys move between its rows.

import { h } from "../dom.js";
import { store } from "../store.js";

const MAX_PLACES = 50;
const CONTROLS = "a, button";
// Where each table was left, by its entry in the browser's history, so that Back returns to the same rows.
const places = new Map();

/** A column is `{ title, cell(row), class }`. Another `identity` starts again from the top. */
export function table({ label, identity, columns, rows, keyOf, rowProps }) {
  const key = `${store.page.route.visit} ${label} ${identity}`;
  const place = placeFor(key);
  const line = (row) =>
    h(
      "tr",
      { key: keyOf(row), "data-key": keyOf(row), ...rowProps?.(row) },
      columns.map((column) => h("td", { class: column.class }, column.cell(row))),
    );
  const scroller = {
    key,
    tabindex: 0,
    role: "group",
    "aria-label": label,
    onkeydown: moveBetweenRows,
    onscroll: ({ target }) => noteTopRow(target, place),
    patched(element) {
      if (!element.place) {
        element.place = place;
        element.addEventListener("focusin", () => keepOneTabStop(element, place));
        restoreTopRow(element, place);
      }
      keepOneTabStop(element, place);
    },
  };
  const headings = columns.map((column) => h("th", { scope: "col", class: column.class }, column.title));
  return h(".scroller", scroller, h("table", h("thead", h("tr", headings)), h("tbody", rows.map(line))));
}

/** Whether someone is reading or working in the table on show, so that replacing its rows would disturb them. */
export function isTableInUse() {
  const body = document.querySelector(".scroller tbody");
  return body != null && (body.closest(".scroller").scrollTop > 0 || body.contains(document.activeElement));
}

function placeFor(key) {
  if (!places.has(key)) places.set(key, {});
  if (places.size > MAX_PLACES) places.delete(places.keys().next().value);
  return places.get(key);
}

const rowsOf = (scroller) => [...scroller.querySelector("tbody").rows];
const rowWithKey = (scroller, key) => rowsOf(scroller).find((row) => row.dataset.key === key);

// The row is noted and not the distance, since others may arrive above it.
function noteTopRow(scroller, place) {
  const top = scroller.scrollTop > 0 && rowsOf(scroller).find((row) => row.offsetTop >= scroller.scrollTop);
  place.top = top && { key: top.dataset.key, gap: top.offsetTop - scroller.scrollTop };
}

function restoreTopRow(scroller, { top }) {
  const row = top && rowWithKey(scroller, top.key);
  if (row) scroller.scrollTop = row.offsetTop - top.gap;
}

function keepOneTabStop(scroller, place) {
  const rows = rowsOf(scroller);
  const current =
    rows.find((row) => row.contains(document.activeElement)) ?? rowWithKey(scroller, place.current) ?? rows[0];
  if (current?.contains(document.activeElement)) place.current = current.dataset.key;
  for (const control of scroller.querySelector("tbody").querySelectorAll(CONTROLS)) {
    const wanted = current.contains(control) ? 0 : -1;
    if (control.tabIndex !== wanted) control.tabIndex = wanted;
  }
}

function moveBetweenRows(event) {
  const row = event.target.closest("tbody tr");
  const neighbour = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[event.key];
  const target = neighbour?.querySelector(CONTROLS);
  if (!target) return;
  event.preventDefault();
  target.focus({ preventScroll: true });
  neighbour.scrollIntoView({ block: "nearest" });
}
