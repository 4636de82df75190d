// Every event definition, and how it stands.

import { clearButton, raiseButton } from "../components/event-actions.js";
import { filterBox, matchesName, segments } from "../components/filters.js";
import { hasLabelFilter, labelFilters, labelParams } from "../components/labels.js";
import { pagedTable } from "../components/lists.js";
import { ago, badge, empty, eventLink, heading, noneDefined } from "../components/parts.js";
import { h } from "../dom.js";
import { byName, number } from "../format.js";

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

// A keyed definition may have many Raised, and each is cleared from its page.
const clearOnlyRaised = (event) => !event.keyed && event.raised_id && clearButton(event, { id: event.raised_id });

export const title = () => "Events";

export async function load({ route, read }) {
  const [events, labelled] = await Promise.all([
    read("events"),
    hasLabelFilter(route) && read("status", { most_jobs: 0, ...labelParams(route) }),
  ]);
  return { events: events.sort(byName), labelled };
}

export function frame(route) {
  const shows = [
    [null, "All"],
    ["raised", "Raised"],
    ["pending", "With Pending"],
  ];
  return [
    heading("Events"),
    h(".toolbar", segments("Status", route, "show", shows), filterBox("Name contains", "find"), labelFilters()),
  ];
}

export function render({ events, labelled }, route) {
  const { show, find = "" } = route.params;
  const rows = events
    .filter((event) => (SHOWS.get(show)?.(event) ?? true) && matchesName(find, event.name))
    .filter((event) => !labelled || Object.hasOwn(labelled.events, event.name));
  const nothing = events.length
    ? empty("No event matches.", "Try another status, or empty the filter.")
    : noneDefined("event", [
        "Add one under ",
        h("code", "events:"),
        " and run ",
        h("code", "latchlog apply"),
        ".",
      ]);
  const list = { label: "Events", columns: COLUMNS, rows, keyOf: ({ name }) => name };
  return [frame(route), h(".panel.fill", rows.length ? pagedTable("events", "event definition", list) : nothing)];
}
