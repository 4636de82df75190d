// Lists that may be long. Each says how many it holds and reaches them all, a page at a time.

import { h } from "../dom.js";
import { number, pluralize } from "../format.js";
import { hrefWith, navigate } from "../route.js";
import { store } from "../store.js";
import { table } from "./table.js";

export const PAGE_ITEMS = 50;
const PAGE_ROWS = 100;

/** How many items the list named `list` passes over. It is kept in the address, as `skip-LIST`. */
export function offsetOf(route, list) {
  return Math.max(0, Number.parseInt(route.params[`skip-${list}`]) || 0);
}

/** The parameters that put every list of a place back on its first page. */
export function firstPages({ params }) {
  const paging = Object.keys(params).filter((name) => ["before", "after"].includes(name) || name.startsWith("skip-"));
  return Object.fromEntries(paging.map((name) => [name, null]));
}

/** The page of `rows` that is on show, and its pager. `total` is given if `rows` holds only the first of them. */
export function pageOf(list, rows, { total = rows.length, size = PAGE_ITEMS } = {}) {
  // A list that has shrunk shows its last page.
  const lastOffset = Math.max(0, size * (Math.ceil(total / size) - 1));
  const offset = Math.min(offsetOf(store.page.route, list), lastOffset);
  return { offset, rows: rows.slice(offset, offset + size), pager: offsetPager(list, { offset, total, size }) };
}

/** `line` draws a row as an `li`. */
export function pagedList(list, rows, line, options) {
  const page = pageOf(list, rows, options);
  const props = { key: page.offset, tabindex: 0, "aria-label": `List of ${list}` };
  return [h("ul.items.bounded", props, page.rows.map(line)), page.pager];
}

/** A page of a `table`, with its total under it. `noun` is what a row is called. */
export function pagedTable(list, noun, { rows, ...options }) {
  const page = pageOf(list, rows, { size: PAGE_ROWS });
  return [
    table({ ...options, identity: page.offset, rows: page.rows }),
    page.pager ?? h("footer.pager", h("span.muted", pluralize(rows.length, noun))),
  ];
}

/** Nothing, if the list fits on one page. */
export function offsetPager(list, { offset, total, size = PAGE_ITEMS }) {
  if (total <= size && !offset) return null;
  const turn = (to) => () => navigate(hrefWith({ [`skip-${list}`]: Math.max(0, to) || null }), { replace: true });
  const extent = offset < total ? `${number(offset + 1)} to ${number(Math.min(offset + size, total))}` : "None";
  return h(
    "footer.pager",
    { key: `${list} pager` },
    h("span.muted", `${extent} of ${number(total)}`),
    turnButton("Previous", offset > 0 && turn(offset - size)),
    turnButton("Next", offset + size < total && turn(offset + size)),
  );
}

/** For jobs and entries, which are paged backwards by id. */
export function olderPager(route, text, olderThan, olderLabel = "Older") {
  return cursorPager(route, text, { param: "before", next: olderThan, firstLabel: "Newest", nextLabel: olderLabel });
}

/** For a report that is paged forwards by position. */
export function laterPager(route, text, laterThan) {
  return cursorPager(route, text, { param: "after", next: laterThan, firstLabel: "First", nextLabel: "Later" });
}

/** The route's `param` says where a page begins. `next` is its value for the next page, if there is one. */
function cursorPager(route, text, { param, next, firstLabel, nextLabel }) {
  const current = route.params[param];
  const turn = (cursor) => () => navigate(hrefWith({ [param]: cursor }));
  return h(
    "footer.pager",
    h("span.muted", text),
    Boolean(current || next) && [
      turnButton(firstLabel, current && turn(null)),
      turnButton(nextLabel, next && turn(next)),
    ],
  );
}

// At the end of a list the button stays where it is, and so keeps the focus.
function turnButton(label, onclick) {
  return h("button", { type: "button", "aria-disabled": !onclick, onclick: onclick || null }, label);
}
