// The small pieces that views are made of.

import { h } from "../dom.js";
import { clockTime, dateTime, now, relative } from "../format.js";
import { href } from "../route.js";
import { statusStyle } from "../statuses.js";
import { store } from "../store.js";
import { icon } from "./icon.js";

const LONG_WORD = /\S{20}/;
const AFTER_SEPARATOR = /(?<=\p{L}[./_@])(?=\p{L})/u;

export function badge(status) {
  const style = statusStyle(status);
  return h(`span.badge.${style.tone}`, icon(style.icon), style.word);
}

/** Lets a long name go on to the next line after a dot or a slash, and not in the middle of a word. */
export function breakable(text) {
  if (!LONG_WORD.test(text)) return text;
  return text.split(AFTER_SEPARATOR).map((part, index) => [index > 0 && h("wbr"), part]);
}

/** Users' text, kept from reordering what stands around it. */
export const name = (text) => h("bdi", { title: text }, breakable(text));
export const jobLink = (job) => h("a.name", { href: href(`jobs/${job.id}`) }, name(job.definition), " ", id(job.id));
export const eventLink = (event) => h("a.name", { href: href("events", { name: event }) }, name(event));
export const entryLink = (position, text = `entry ${position}`) =>
  h("a", { href: href("log", { before: position + 1 }) }, text);
export const id = (value) => h("span.id", `#${value}`);
/** A job's key, unless that is only its date. */
export const keyTag = ({ key, date }) => key !== date && h("span.tag", name(key));
/** What tells a job from others of its definition: its key, its place and item in a run, and a date other than today. */
export const jobTags = (job) => [
  keyTag(job),
  job.member && job.member !== job.definition && h("span.tag", name(job.member)),
  job.item != null && h("span.tag", name(job.item)),
  !dateTime(now()).startsWith(job.date) && h("span.tag.date", job.date),
];
export const parameterLines = (parameters) =>
  Object.entries(parameters).map(([key, value]) => h("code.parameter", name(`${key}=${value}`)));
export const time = (value) => value && h("time", { datetime: value, title: dateTime(value) }, clockTime(value));
export const ago = (value) => value && h("time", { datetime: value, title: dateTime(value) }, relative(value));

/** A token with a scope may not read the definitions. */
export const mayReadDefinitions = () => !store.me.scope.length;

export function definitionLink(kind, definition, text) {
  if (!mayReadDefinitions()) return name(definition);
  return h(text ? "a" : "a.name", { href: href("definitions", { kind, name: definition }) }, text ?? name(definition));
}

export function meter(done, whole, label) {
  return h("span.meter", { role: "img", "aria-label": label, "--filled": `${(100 * done) / Math.max(1, whole)}%` });
}

export function heading(title, subtitle, ...actions) {
  return h("header.heading", h("div", h("h1", title), subtitle && h("p.muted", subtitle)), h(".actions", actions));
}

export function panel(title, { count, aside, class: kind } = {}, ...content) {
  const top = h("header", h("h2", breakable(title), count ? h("span.count", count) : null), aside);
  return h("section.panel", { key: title, tabindex: -1, class: kind, "aria-label": title }, top, content);
}

export function empty(title, hint) {
  return h(".empty", h("p", title), hint && h("p.muted", hint));
}

export const needsWholeView = (what) =>
  empty(`${what} needs a token without a scope.`, "It is drawn from all the definitions.");
/** For a list of one kind of definition. A token with a scope can't tell whether there are others. */
export const noneDefined = (kind, hint) =>
  store.me.scope.length ? empty(`No ${kind} is in this token's scope.`) : empty(`No ${kind} is defined.`, hint);
export const nothingDefined = () =>
  empty("Nothing is defined.", ["Load definitions with ", h("code", "latchlog apply"), "."]);

export function button(label, onclick, props) {
  return h("button", { type: "button", key: label, onclick, ...props }, label);
}

/** A line of a panel: something on the left, a title with a detail under it, and something on the right. */
export function item(key, lead, title, detail, ...trail) {
  return h("li", { key }, lead, h(".what", h(".title", title), detail && h(".detail", detail)), h(".trail", trail));
}

export function facts(pairs) {
  const given = pairs.filter(([, value]) => value != null && value !== "" && value !== false);
  return h(
    "dl.facts",
    given.map(([label, value]) => h("div", { key: label }, h("dt", label), h("dd", value))),
  );
}
