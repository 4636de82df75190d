// One event definition: its queue, and what has lately happened to it.

import { get } from "../api.js";
import { commandButton } from "../components/command.js";
import { clearButton, raiseButton } from "../components/event-actions.js";
import { ago, badge, empty, heading, id, item, name, panel, time } from "../components/parts.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { href } from "../route.js";
import { store } from "../store.js";

const MAX_QUEUED = 50;
const MAX_ENTRIES = 20;
const MAX_TAKERS = 5;
const MAX_DATA_CHARACTERS = 300;

export const title = (route) => route.params.name;

export async function load({ route, summary, read, previous }) {
  const event = route.params.name;
  // Only what is new is searched for.
  const known = previous?.definition.name === event && previous.last <= summary.position ? previous : null;
  const [queue, recent] = await Promise.all([
    read("event-queue", { event, limit: MAX_QUEUED }),
    get("log/recent", { event, after: known?.last, before: summary.position + 1, limit: MAX_ENTRIES }),
  ]);
  const earlier = known && recent.first === known.last + 1 ? known.entries : [];
  return { ...queue, entries: [...recent.entries.reverse(), ...earlier].slice(0, MAX_ENTRIES), last: recent.last };
}

export function render({ definition, raised, pending, entries }) {
  const event = definition.name;
  const about = [
    definition.keyed ? "One queue for each key" : "One queue, first in, first out",
    !store.me.scope.length && [" · ", h("a", { href: href("graph", { focus: `event:${event}` }) }, "Graph")],
  ];
  const withdrawAll = { style: "danger", note: "Withdraws every Pending event. What is Raised stays." };
  const left = definition.pending - pending.length;
  return [
    heading(
      [name(event), badge(definition.status)],
      about,
      raiseButton(definition, "primary"),
      definition.pending > 0 &&
        commandButton("Withdraw all", `of ${event}`, { type: "event.withdraw", event }, withdrawAll),
    ),
    h(
      ".columns",
      h(
        ".column",
        panel(
          "Queue",
          { aside: definition.pending > 0 && h("span.muted", `${number(definition.pending)} Pending`) },
          raised.length
            ? h(
                "ul.items",
                [...raised, ...pending].map((each) => queued(definition, each)),
              )
            : empty("The queue is empty.", "The next event to be raised becomes Raised at once."),
          left > 0 && h("p.note", `${number(left)} more are Pending behind these.`),
        ),
      ),
      h(".column", historyPanel(event, entries)),
    ),
  ];
}

function queued(definition, event) {
  const data = event.data == null ? "" : JSON.stringify(event.data).slice(0, MAX_DATA_CHARACTERS);
  const takers = event.taken_by
    .slice(0, MAX_TAKERS)
    .map((job) => [" ", h("a", { href: href(`why/${job}`) }, `#${job}`)]);
  return item(
    event.id,
    h("span.status.narrow", badge(event.status)),
    [
      h("a", { href: href(`why/${event.id}`) }, id(event.id)),
      event.key && h("span.tag", name(event.key)),
      name(event.comment),
    ],
    [
      name(event.actor),
      " · ",
      ago(event.time),
      takers.length > 0 && [" · taken by", takers],
      data && [" · ", h("code", name(data))],
    ],
    event.status === "Raised"
      ? clearButton(definition, event.key)
      : commandButton("Withdraw", `#${event.id}`, { type: "event.withdraw", id: event.id }),
  );
}

function historyPanel(event, entries) {
  const line = ({ entry, text }) =>
    h("li", { key: entry.position }, h("p", h("bdi", text)), h("p.about", time(entry.time)));
  const aside = h("a", { href: href("log", { event }) }, "See in the log");
  const lines = entries.length ? h(".padded", h("ul.tree", entries.map(line))) : empty("Nothing lately.");
  return panel("Lately", { aside }, lines);
}
