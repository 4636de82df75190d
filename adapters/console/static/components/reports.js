// The auditors' reports, and the columns of each.

import { h } from "../dom.js";
import { duration, number, words } from "../format.js";
import { href } from "../route.js";
import { badge, definitionLink, entryLink, id, name, time } from "./parts.js";

const percent = (share, signDisplay) =>
  share != null &&
  share.toLocaleString("en", { style: "percent", maximumFractionDigits: signDisplay ? 0 : 1, signDisplay });
// On a phone a row has no headings, so each figure carries its own.
const figure = (title, text) => ({
  title,
  class: "figure",
  cell: (row) => text(row) && [h("span.caption", `${title} `), text(row)],
});
const seconds = (title, field) => figure(title, (row) => row[field] != null && duration(1_000 * row[field]));

function subjectOf({ subject, subject_id, action }) {
  const hasWhy = subject_id != null && !action?.startsWith("alert.");
  const text = [subject && name(subject), subject_id != null && [" ", id(subject_id)]];
  return hasWhy ? h("a.name", { href: href(`why/${subject_id}`) }, text) : text;
}

function remarksOf({ comment, details }) {
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const detail = ([field, value]) => h(".clamped", `${words(field)}: `, name(text(value)));
  // The conditions on which a dialog sent its command say nothing of what was done.
  const telling = Object.entries(details).filter(([field]) => !field.startsWith("if_"));
  return [comment && h(".clamped", h("q", name(comment))), telling.map(detail)];
}

const POSITION = { title: "Entry", class: "figure wide", cell: (row) => entryLink(row.position, number(row.position)) };

export const REPORTS = {
  interventions: {
    label: "Interventions",
    noun: "intervention",
    about: "All that was done from outside, raises too.",
    isPaged: true,
    keyOf: (row) => row.position,
    columns: [
      POSITION,
      { title: "Time", class: "when", cell: (row) => time(row.time) },
      { title: "Actor", class: "actor", cell: (row) => name(row.actor) },
      { title: "Action", class: "status", cell: (row) => h("code", row.action) },
      { title: "Subject", class: "main", cell: subjectOf },
      { title: "Comment and details", class: "muted", cell: remarksOf },
    ],
  },
  jobs: {
    label: "Jobs",
    noun: "definition",
    about: "The attempts that ended. Durations are of those that succeeded.",
    keyOf: (row) => row.definition,
    columns: [
      { title: "Job", class: "main", cell: (row) => definitionLink("job", row.definition) },
      figure("Attempts", (row) => number(row.attempts)),
      figure("Failed", (row) => number(row.failed)),
      figure("Success", (row) => percent(row.success_rate)),
      seconds("Median", "p50_seconds"),
      seconds("p90", "p90_seconds"),
      seconds("Longest", "max_seconds"),
      figure("Trend", (row) => percent(row.trend, "exceptZero")),
    ],
  },
  deadlines: {
    label: "Deadlines",
    noun: "deadline",
    about: "The deadlines that were missed, or at risk.",
    keyOf: (row) => row.position,
    columns: [
      POSITION,
      { title: "Subject", class: "main", cell: subjectOf },
      { title: "Deadline", class: "when", cell: (row) => words(row.kind) },
      { title: "Business date", class: "when optional", cell: (row) => row.date },
      { title: "Due", class: "when", cell: (row) => time(row.due) },
      { title: "Ended", class: "when optional", cell: (row) => time(row.ended_at) },
      { title: "Status", class: "status", cell: (row) => badge(row.status) },
    ],
  },
};
