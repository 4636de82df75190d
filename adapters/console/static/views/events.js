// Every event definition, and how it stands.

import { clearButton, raiseButton } from "../components/event-actions.js";
import { filterBox, matchesName, segments } from "../components/filters.js";
import { pageOf } from "../components/lists.js";
import { ago, badge, empty, eventLink, heading } from "../components/parts.js";
import { table } from "../components/table.js";
import { h } from "../dom.js";
import { number, pluralize } from "../format.js";

const PAGE_EVENTS = 100;
const SHOWS = new Map([
  ["raised", (event) => event.status === "Raised"],
  ["pending", (event) => event.pending > 0],
]);
const COLUMNS = [
  { title: "Event", class: "main", cell: (event) => [eventLink(event.name), event.keyed && h("span.tag", "keyed")] },
  { title: "Status", class: "status", cell: (event) => badge(event.status) },
  { title: "Raised", class: "when muted optional", cell: (event) => ago(event.raised_at) },
  { title: "Queue", class: "when", cell: ({ pending }) => pending > 0 && `${number(pending)} Pending` },
  {
    title: h("span.unseen", "Actions"),
    class: "buttons",
    cell: (event) => h(".actions", clearOnlyRaised(event), raiseButton(event)),
  },
];
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

// A keyed definition may have many Raised, and each is cleared from its page.
const clearOnlyRaised = (event) => !event.keyed && event.raised_id && clearButton(event, { id: event.raised_id });

export const title = () => "Events";

export async function load({ read }) {
  return (await read("events")).sort((a, b) => byName(a.name, b.name));
}

export function render(events, route) {
  const { show, find = "" } = route.params;
  const rows = events.filter((event) => (SHOWS.get(show)?.(event) ?? true) && matchesName(find, event.name));
  const nothing = events.length
    ? empty("No event matches.", "Try another status, or empty the filter.")
    : empty("No event is defined.", [
        "Add one under ",
        h("code", "events:"),
        " and run ",
        h("code", "latchlog apply"),
        ".",
      ]);
  const page = pageOf("events", rows, { size: PAGE_EVENTS });
  const list = { label: "Events", identity: page.offset, columns: COLUMNS, rows: page.rows, keyOf: ({ name }) => name };
  const footer = page.pager ?? h("footer.pager", h("span.muted", pluralize(rows.length, "event definition")));
  return [
    heading("Events"),
    h(
      ".toolbar",
      segments("Status", route, "show", [
        [null, "All"],
        ["raised", "Raised"],
        ["pending", "With Pending"],
      ]),
      filterBox("Name contains", "find"),
    ),
    h(".panel.fill", rows.length ? [table(list), footer] : nothing),
  ];
}
