// Every event definition, and how it stands.

import { clearButton, raiseButton } from "../components/event-actions.js";
import { ago, badge, empty, eventLink, filterBox, heading, pager, segments } from "../components/parts.js";
import { table } from "../components/table.js";
import { h } from "../dom.js";
import { number, pluralize } from "../format.js";

const SHOWS = new Map([
  ["raised", (event) => event.status === "Raised"],
  ["pending", (event) => event.pending > 0],
]);
const COLUMNS = [
  { title: "Event", cell: (event) => [eventLink(event.name), event.keyed && h("span.tag", "keyed")] },
  { title: "Status", class: "status", cell: (event) => badge(event.status) },
  { title: "Raised", class: "when muted optional", cell: (event) => ago(event.raised_at) },
  { title: "Pending", class: "figure wide", cell: ({ pending }) => (pending ? number(pending) : h("span.muted", "0")) },
  {
    title: h("span.unseen", "Actions"),
    class: "buttons",
    cell: (event) => h(".actions", clearButton(event), raiseButton(event)),
  },
];
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

export const title = () => "Events";

export async function load({ read }) {
  return (await read("events")).sort((a, b) => byName(a.name, b.name));
}

export function render(events, route) {
  const { show, find = "" } = route.params;
  const rows = events.filter(
    (event) => (SHOWS.get(show)?.(event) ?? true) && event.name.toLowerCase().includes(find.toLowerCase()),
  );
  const nothing = events.length
    ? empty("No event matches.", "Try another status, or empty the filter.")
    : empty("No event is defined.", [
        "Add one under ",
        h("code", "events:"),
        " and run ",
        h("code", "latchlog apply"),
        ".",
      ]);
  const list = { label: "Events", identity: `${show} ${find}`, columns: COLUMNS, rows, keyOf: (event) => event.name };
  return [
    heading("Events"),
    h(
      ".toolbar",
      segments("Status", route, "show", [
        [null, "All"],
        ["raised", "Raised"],
        ["pending", "With Pending"],
      ]),
      filterBox("Name contains", route, "find"),
    ),
    h(".panel.fill", rows.length ? [table(list), pager(route, pluralize(rows.length, "event definition"))] : nothing),
  ];
}
