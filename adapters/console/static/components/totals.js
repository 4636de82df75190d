// The totals of lists that the engine gives a page at a time. Counting may be slow, so a page never waits for it.

import { h } from "../dom.js";
import { number, pluralize } from "../format.js";
import { slowRead } from "../slow-reads.js";

// The log is counted a stretch at a time, so that leaving the page ends the work.
const STRETCH = 250_000;

/** A total that needs no counting. */
export const knownTotal = (count) => ({ value: { count } });

/** `list` is "jobs" or "runs". */
export function readTotal(list, filters, { route, summary }) {
  return slowRead("total", route, [list, filters], (get) => get(`counts/${list}`, filters), summary.position);
}

/** `list` is "entries" or "interventions". As the log grows, only what is new is counted. */
export function readLogTotal(list, filters, { route, summary }) {
  let count = 0;
  let after = 0;
  async function countOn(get, position) {
    // A log that was restored may be shorter than what has been counted.
    if (after > position) count = after = 0;
    while (after < position) {
      const until = Math.min(after + STRETCH, position);
      count += (await get(`counts/${list}`, { ...filters, after, before: until + 1 })).count;
      after = until;
    }
    return { count };
  }
  return slowRead("total", route, [list, filters], countOn, summary.position);
}

/** Such as "100 of 2,345 jobs, newest first". */
export function extentOf(shown, total, noun, order = "newest first") {
  const alone = `${pluralize(shown, noun)}, ${order}`;
  if (total.error) return `${alone}. The rest could not be counted: ${total.error.message}`;
  if (!total.value) return [`${alone}. `, h("span.pending", "Counting the rest…")];
  return total.value.count > shown ? `${number(shown)} of ${pluralize(total.value.count, noun)}, ${order}` : alone;
}
