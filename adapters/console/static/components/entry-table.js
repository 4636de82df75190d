// Log entries as rows. Choosing one shows it whole.

import { h } from "../dom.js";
import { dateTime, number } from "../format.js";
import { href } from "../route.js";
import { statusStyle } from "../statuses.js";
import { store } from "../store.js";
import { openDialog } from "./dialog.js";
import { downloadButton } from "./download.js";
import { subjectsOf } from "./entry-subjects.js";
import { button, entryLink, facts, name, time } from "./parts.js";
import { prose } from "./prose.js";
import { table } from "./table.js";

const MAX_CHARACTERS = 100_000;
const TONES = { "alert.raised": "bad", "command.refused": "warn", "event.raised": "signal", "event.queued": "signal" };

const COLUMNS = [
  {
    title: "Position",
    class: "figure wide",
    cell: (row) => h("button.link", { onclick: () => showEntry(row) }, number(row.entry.position)),
  },
  { title: "Time", class: "when", cell: ({ entry }) => time(entry.time) },
  { title: "Type", class: "type", cell: ({ entry }) => h(`code.${toneOf(entry)}`, entry.type) },
  { title: "Actor", class: "actor muted", cell: ({ entry }) => name(entry.actor) },
  { title: "What happened", class: "main", cell: ({ text }) => h(".clamped", prose(text)) },
];

/** `rows` are newest first. */
export function entryTable(rows, identity) {
  const rowProps = (row) => ({
    class: "choosable",
    onclick: ({ target }) => target.closest("button") || !getSelection().isCollapsed || showEntry(row),
  });
  return table({ label: "Entries", identity, columns: COLUMNS, rows, keyOf: (row) => row.entry.position, rowProps });
}

function toneOf(entry) {
  if (entry.type === "job.status_changed") return statusStyle(entry.status).tone;
  return TONES[entry.type] ?? "idle";
}

function showEntry({ entry, text }) {
  const { position } = entry;
  const json = JSON.stringify(entry, null, 2);
  const dialog = openDialog(`Entry ${number(position)}`);
  const draw = (problem) =>
    dialog.draw(
      h("p", prose(text)),
      facts([
        ["Time", dateTime(entry.time)],
        ["Actor", name(entry.actor)],
        ["Cause", entry.cause && entryLink(entry.cause)],
        ...subjectsOf(entry),
      ]),
      h("pre.output", { tabindex: 0 }, json.length > MAX_CHARACTERS ? `${json.slice(0, MAX_CHARACTERS)}…` : json),
      problem && h("p.problem", { role: "alert" }, problem),
      h(
        ".actions",
        button("Close", dialog.close, { autofocus: true }),
        mayProve() &&
          downloadButton("Download proof", {
            file: `entry-${position}.proof`,
            path: `proofs/${position}`,
            onProblem: draw,
          }),
        h("a.button", { href: href("", { at: position }) }, "See things as they were then"),
      ),
    );
  draw();
}

const mayProve = () => store.me.permissions.includes("audit") && !store.me.scope.length;
