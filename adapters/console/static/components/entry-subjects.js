// What a log entry is about, as links.

import { h } from "../dom.js";
import { href } from "../route.js";
import { exactly } from "./filters.js";
import { definitionLink, entryLink, eventLink, name } from "./parts.js";

const SUBJECT = /^(job|run|event|schedule):(.+)$/s;
// The position of such an entry is the id of what it makes. An event that was Pending has its id already.
const MAKERS = { "job.submitted": "job", "run.built": "run", "event.queued": "event", "event.raised": "event" };

/** Pairs of a label and its links. A command's entry is about whatever the command names. */
export function subjectsOf(entry) {
  const named = { ...entry.command, ...entry };
  const [, kind, subject] = SUBJECT.exec(entry.subject ?? "") ?? [];
  const idOf = (wanted, given) => {
    const own = MAKERS[entry.type] === wanted ? (entry.id ?? entry.position) : null;
    return [own, given, kind === wanted && subject].find((each) => /^\d+$/.test(each));
  };
  const why = (id, text = "why") => h("a", { href: href(`why/${id}`) }, text);
  const pageAndWhy = (section, id) => id && [h("a", { href: href(`${section}/${id}`) }, `#${id}`), " · ", why(id)];
  const eventId = idOf("event", (entry.event || named.command?.type.startsWith("event.")) && named.id);
  const job = named.definition ?? (typeof named.job === "string" && !idOf("job", named.job) && named.job);
  const schedule = named.schedule ?? (kind === "schedule" && subject);
  const alert = entry.type === "alert.raised" ? null : (named.command ?? entry).type.startsWith("alert.") && named.id;
  return [
    ["Job", pageAndWhy("jobs", idOf("job", named.job))],
    ["Run", pageAndWhy("runs", idOf("run", named.run))],
    ["Job or run", named.waiter && why(named.waiter, `why #${named.waiter}`)],
    [
      "Event",
      (named.event || eventId) && [
        named.event && [eventLink(named.event), " "],
        eventId && why(eventId, `why #${eventId}`),
      ],
    ],
    ["Job definition", job && definitionLink("job", job)],
    ["Workflow", named.workflow && definitionLink("workflow", named.workflow)],
    ["Schedule", schedule && definitionLink("schedule", schedule)],
    [
      "Resource",
      named.resource && h("a", { href: href("resources", { find: exactly(named.resource) }) }, name(named.resource)),
    ],
    ["Queue", named.queue && h("a", { href: href("") }, name(named.queue))],
    ["Agent", named.agent && h("a", { href: href("") }, name(named.agent))],
    ["Alert", alert && entryLink(alert)],
    [
      "Definitions",
      entry.definitions && h("a", { href: href("definitions", { at: entry.position }) }, "as they then were"),
    ],
  ];
}
