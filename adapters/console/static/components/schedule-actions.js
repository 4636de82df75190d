// The buttons for a schedule, and how far its backfill has come.

import { get } from "../api.js";
import { h } from "../dom.js";
import { number, pluralize } from "../format.js";
import { href } from "../route.js";
import { commandButton } from "./command.js";
import { meter } from "./parts.js";

function action(schedule, label, type, options = { made: "what it made," }) {
  return commandButton(label, `schedule ${schedule}`, { type: `schedule.${type}`, schedule }, options);
}

export function scheduleActions(schedule, { held, suspended }) {
  if (suspended) return action(schedule, "Resume", "resume");
  if (held) return action(schedule, "Release", "release");
  return [action(schedule, "Trigger", "trigger"), action(schedule, "Hold", "hold")];
}

export function backfillButton(schedule, { backfill }) {
  if (["Running", "Blocked"].includes(backfill?.status)) {
    const note = "No more dates are started. Those that are open go on.";
    return action(schedule, "Cancel backfill", "cancel_backfill", { style: "danger", note });
  }
  return action(schedule, "Backfill", "backfill", {
    fields: [
      { name: "first", label: "First business date", kind: "date", required: true },
      { name: "last", label: "Last business date", kind: "date", required: true },
      { name: "max_open", label: "Dates at a time", kind: "count", placeholder: "1" },
      { name: "force", label: "Also run the dates that have succeeded", kind: "checkbox" },
    ],
    preview: {
      params: ({ first, last, force }) => first && last && { schedule, first, last, force: Boolean(force) },
      load: (params) => get("backfill-preview", params),
      draw: backfillPreview,
    },
  });
}

function backfillPreview({ dates, succeeded }) {
  const listed = (days) => days.map((day, index) => [index > 0 && ", ", h("time", day)]);
  return [
    h("p", h("strong", `It runs ${pluralize(dates.length, "date")}`), dates.length > 0 && [": ", listed(dates)]),
    succeeded.length > 0 &&
      h("p.muted", `It leaves out ${number(succeeded.length)} that succeeded: `, listed(succeeded)),
  ];
}

export function backfillProgress({ status, first, last, total, done, open, failed, skipped, cancelled }) {
  const progress = `${number(done)} of ${pluralize(total, "date")} done`;
  const links = Object.entries(open).map(([id, date]) => [
    " · ",
    h("a", { href: href(`why/${id}`) }, id in failed ? `${date} failed` : date),
  ]);
  const givenUp = (how, dates) => dates.length > 0 && ` · ${how} ${dates.join(", ")}`;
  return [
    meter(done, total, progress),
    ` Backfill of ${first} to ${last}, ${status.toLowerCase()}: ${progress}`,
    links,
    givenUp("skipped", skipped),
    givenUp("cancelled", cancelled),
  ];
}
