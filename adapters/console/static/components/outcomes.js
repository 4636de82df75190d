// The durations and outcomes of a definition's newest jobs or runs, as bars that lead to them.

import { h } from "../dom.js";
import { duration, now, pluralize } from "../format.js";
import { href } from "../route.js";
import { runStatus, statusStyle } from "../statuses.js";
import { icon } from "./icon.js";
import { empty, panel } from "./parts.js";

export const MAX_PLOTTED = 30;

/** `records` are oldest first, and `noun` is "job" or "run". `all` is the address of the whole list. */
export function outcomesPanel(records, noun, all) {
  const lengthOf = (each) => (each.started_at ? (Date.parse(each.ended_at) || now()) - Date.parse(each.started_at) : 0);
  const longest = Math.max(1, ...records.map(lengthOf));
  const bar = (record) => {
    const style = statusStyle(noun === "run" ? runStatus(record) : record.status);
    const label = `#${record.id} for ${record.date}: ${style.word}, ${duration(lengthOf(record))}`;
    const link = { key: record.id, href: href(`${noun}s/${record.id}`), title: label, "aria-label": label };
    const height = { "--height": `${(100 * lengthOf(record)) / longest}%` };
    return h(`a.${style.tone}`, link, h("span.slot", h("span.bar", height)), icon(style.icon));
  };
  const aside = h("a", { href: all }, `See all its ${noun}s`);
  if (!records.length) return panel("Durations and outcomes", {}, empty(`It has had no ${noun}.`));
  return panel(
    "Durations and outcomes",
    { aside },
    h(".plot", h(".scale", h("span", duration(longest)), h("span", "0")), h(".bars", h(".row", records.map(bar)))),
    h(
      "p.note",
      records.length > 1 ? `Its newest ${pluralize(records.length, noun)}, oldest first.` : `Its only ${noun}.`,
    ),
  );
}
