// Numbers, times and durations in words. Times are in the definitions' zone, as schedules and business dates are.

import { store } from "./store.js";

const UNITS = [
  ["d", 86_400],
  ["h", 3_600],
  ["m", 60],
  ["s", 1],
];
const numbers = new Intl.NumberFormat("en");
const collator = new Intl.Collator(undefined, { numeric: true });
const clocks = new Map();

export const byName = (a, b) => collator.compare(a.name, b.name);
export const cronText = (cron) => [cron].flat().join("; ");
export const number = (value) => numbers.format(value);
const plural = (noun) => (noun === "entry" ? "entries" : `${noun}s`);
export const pluralize = (count, noun) => `${number(count)} ${count === 1 ? noun : plural(noun)}`;
export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}${/[.?!]$/.test(text) ? "" : "."}`;

/** `ApprovalWait` or `approval_wait` as "Approval wait". */
export function words(identifier) {
  const text = identifier.replace(/(?<=[a-z])(?=[A-Z])|_/g, " ").toLowerCase();
  return `${text[0].toUpperCase()}${text.slice(1)}`;
}

/** The moment on show, by the engine's clock. */
export const now = () => Date.parse(store.summary.time) + store.sinceSummaryMs;

/** `2027-03-01 22:00:05` */
export function dateTime(time, timeZone = store.summary.timezone) {
  if (!clocks.has(timeZone)) {
    clocks.set(timeZone, new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short", timeStyle: "medium" }));
  }
  return clocks.get(timeZone).format(new Date(time));
}

/** Leaves out the date if it is that of the moment on show. */
export function clockTime(time) {
  const [date, clock] = dateTime(time).split(" ");
  return dateTime(now()).startsWith(date) ? clock : `${date} ${clock.slice(0, 5)}`;
}

/** The instant at which the zone's clocks read `2027-03-01T22:00:05`. */
export function parseLocalTime(local, timeZone) {
  const asUtc = (text) => Date.parse(`${text.replace(" ", "T")}Z`);
  const corrected = (guess) => guess + asUtc(local) - asUtc(dateTime(guess, timeZone));
  return corrected(corrected(asUtc(local)));
}

export function duration(ms) {
  if (ms < 1_000) return `${Math.max(0, Math.round(ms))}ms`;
  const seconds = Math.floor(ms / 1_000);
  const index = UNITS.findIndex(([, size]) => seconds >= size);
  const [[unit, size], [smallUnit, smallSize] = []] = UNITS.slice(index);
  const rest = Math.floor((seconds % size) / smallSize);
  return `${Math.floor(seconds / size)}${unit}${rest ? ` ${rest}${smallUnit}` : ""}`;
}

export function relative(time) {
  const ahead = Date.parse(time) - now();
  if (Math.abs(ahead) < 1_000) return "just now";
  return ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`;
}

/** How long a job, run or task took, or has taken so far. */
export function runTime({ started_at, ended_at }) {
  return started_at ? duration((ended_at ? Date.parse(ended_at) : now()) - Date.parse(started_at)) : "";
}
