// Controls that each set one parameter of the address.

import { h } from "../dom.js";
import { parseLocalTime } from "../format.js";
import { currentRoute, hrefWith, navigate } from "../route.js";
import { firstPages } from "./lists.js";

const MAX_SUGGESTED = 50;

const filtered = (changes) => hrefWith({ ...changes, ...firstPages(currentRoute()) });

/** A filter's text matches any part of a name, in any case. In double quotes it is the whole name. */
export const exactly = (name) => `"${name}"`;
export const exactName = (text) => /^"(.+)"$/s.exec(text ?? "")?.[1];

/** The parameters of a read for a filter's text: `whole` takes a whole name, and `part` a part of one. */
export function nameParams(text, whole, part) {
  return exactName(text) ? { [whole]: exactName(text) } : { [part]: text };
}

export function matchesName(text = "", name) {
  return exactName(text) ? name === exactName(text) : name.toLowerCase().includes(text.toLowerCase());
}

/** `options` holds pairs of a value and its label. */
export function segments(label, route, parameter, options) {
  const segment = ([value, text]) => {
    const current = (route.params[parameter] ?? null) === value;
    // A box that was being typed in changes the address only as this click takes its focus.
    const onclick = ({ currentTarget }) => void (currentTarget.href = filtered({ [parameter]: value }));
    return h("a", { href: filtered({ [parameter]: value }), "aria-current": current, onclick }, text);
  };
  return h("nav.segments", { "aria-label": label }, options.map(segment));
}

/** `list` is the id of its suggestions. */
export function filterBox(label, parameter, { list, isShort } = {}) {
  const text = { placeholder: label, "aria-label": label, autocomplete: "off", spellcheck: "false" };
  const bound = boundTo(parameter);
  // Emptying the box with Escape or its cross is no change until it loses focus.
  const oninput = (event) => event.target.value === "" && bound.onchange(event);
  // Firefox sees no change if, after Back has emptied the box, the same text is typed again.
  function onkeydown(event) {
    if (event.key === "Enter" && !event.isComposing) bound.onchange(event);
  }
  const input = h("input.filter", { type: "search", ...text, ...bound, oninput, onkeydown, list });
  return h(".filter-box", { key: parameter, class: isShort && "short", "data-label": label }, input);
}

/** What a box whose `list` is this `id` offers as it is typed in. */
export function suggestions(id, values) {
  const offered = [...new Set(values)].sort().slice(0, MAX_SUGGESTED);
  return h(
    "datalist",
    { id },
    offered.map((value) => h("option", { key: value, value })),
  );
}

/** The `since` and `until` of a read, for the dates of a `dateRange`. */
export function periodOf({ from, to }, timeZone) {
  const instant = (date, clock) =>
    Date.parse(date) ? new Date(parseLocalTime(`${date}T${clock}`, timeZone)).toISOString() : null;
  return { since: instant(from, "00:00:00"), until: instant(to, "24:00:00") };
}

/** Sets `from` and `to`, which are dates and both included. */
export function dateRange(label) {
  const box = (parameter, word) =>
    h("label", word, h("input", { type: "date", "aria-label": `${label} ${parameter}`, ...boundTo(parameter) }));
  return h(".range", box("from", label), box("to", "to"));
}

function boundTo(parameter) {
  const value = currentRoute().params[parameter] ?? "";
  return {
    key: parameter,
    value,
    onchange: ({ target }) => navigate(filtered({ [parameter]: target.value.trim() })),
    // Unless it is being typed in, a box shows the filter in force.
    patched: (input) => input === document.activeElement || input.value === value || (input.value = value),
  };
}
