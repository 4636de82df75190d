// One event definition: its queue, and what has lately happened to it.

import { get } from "../api.js";
import { commandButton } from "../components/command.js";
import { clearButton, raiseButton, releaseButton, withdrawAllButton } from "../components/event-actions.js";
import { exactly, exactName, filterBox, nameParams } from "../components/filters.js";
import { offsetOf, offsetPager, PAGE_ITEMS } from "../components/lists.js";
import {
  ago,
  badge,
  definitionLink,
  empty,
  heading,
  id,
  item,
  mayReadDefinitions,
  name,
  panel,
  time,
} from "../components/parts.js";
import { prose } from "../components/prose.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { href, hrefWith } from "../route.js";

const MAX_ENTRIES = 20;
const MAX_TAKERS = 5;
const MAX_DATA_CHARACTERS = 300;

export const title = (route) => route.params.name;

export async function load({ route, summary, read, previous }) {
  const event = route.params.name;
  // Only what is new is searched for.
  const known = previous?.definition.name === event && previous.last <= summary.position ? previous : null;
  const keys = nameParams(route.params.key, "key", "key_contains");
  const [queue, recent] = await Promise.all([
    read("event-queue", { event, ...keys, offset: offsetOf(route, "queue"), limit: PAGE_ITEMS }),
    get("log/recent", { event, after: known?.last, before: summary.position + 1, limit: MAX_ENTRIES }),
  ]);
  const earlier = known && recent.first === known.last + 1 ? known.entries : [];
  return { ...queue, entries: [...recent.entries.reverse(), ...earlier].slice(0, MAX_ENTRIES), last: recent.last };
}

export function render(data, route) {
  const { definition, entries } = data;
  const { key } = route.params;
  const event = definition.name;
  const about = [
    definition.keyed ? "One queue for each key" : "One queue, first in, first out",
    mayReadDefinitions() && [
      " · ",
      definitionLink("event", event, "Definition"),
      " · ",
      h("a", { href: href("graph", { focus: `event:${event}` }) }, "Graph"),
    ],
  ];
  // The command takes one key or all of them, so it is not offered for those that a filter happens to match.
  const withdrawAll = (!key || exactName(key)) && withdrawAllButton(data, exactName(key));
  return [
    heading([name(event), badge(definition.status)], about, raiseButton(definition, "primary"), withdrawAll),
    definition.keyed && h(".toolbar", filterBox("Key", "key")),
    h(".columns", h(".column", queuePanel(data, route)), h(".column", historyPanel(event, entries))),
  ];
}

function queuePanel({ definition, raised, pending, raised_count, pending_count }, route) {
  const total = Math.max(raised_count, pending_count);
  const nothing = route.params.key
    ? empty("No key matches.")
    : empty("The queue is empty.", "The next event to be raised becomes Raised at once.");
  const lines = [...raised, ...pending].map((each) => queued(definition, each));
  return panel(
    "Queue",
    { aside: total > 0 && h("span.muted", `${number(raised_count)} Raised, ${number(pending_count)} Pending`) },
    total ? h("ul.items", lines) : nothing,
    offsetPager("queue", { offset: offsetOf(route, "queue"), total }),
  );
}

function queued(definition, event) {
  const json = event.data == null ? "" : JSON.stringify(event.data);
  const data = json.length > MAX_DATA_CHARACTERS ? `${json.slice(0, MAX_DATA_CHARACTERS)}…` : json;
  const others = event.taken_by.length - MAX_TAKERS;
  const allTakers = href("log", { event: exactly(event.event), type: "event.taken" });
  const takers = event.taken_by
    .slice(0, MAX_TAKERS)
    .map((job) => [" ", h("a", { href: href(`why/${job}`) }, `#${job}`)]);
  return item(
    event.id,
    h("span.status.narrow", badge(event.status)),
    [
      h("a", { href: href(`why/${event.id}`) }, id(event.id)),
      event.key && h("a.tag", { href: hrefWith({ key: exactly(event.key), "skip-queue": null }) }, name(event.key)),
      event.held && h("span.tag", "held as a repeated file"),
      h("span.clamped", name(event.comment)),
    ],
    [
      name(event.actor),
      " · ",
      ago(event.time),
      takers.length > 0 && [" · taken by", takers],
      others > 0 && [" and ", h("a", { href: allTakers }, `${number(others)} more`)],
      data && [" · ", h("code", name(data))],
    ],
    releaseButton(event),
    event.status === "Raised"
      ? clearButton(definition, event)
      : commandButton("Withdraw", `${event.event} #${event.id}`, { type: "event.withdraw", id: event.id }),
  );
}

function historyPanel(event, entries) {
  const line = ({ entry, text }) =>
    h("li", { key: entry.position }, h("p.clamped", prose(text)), h("p.about", time(entry.time)));
  const aside = h("a", { href: href("log", { event: exactly(event) }) }, "See in the log");
  const lines = entries.length ? h(".padded", h("ul.tree", entries.map(line))) : empty("Nothing lately.");
  return panel("Lately", { aside }, lines);
}
