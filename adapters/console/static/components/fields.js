// The boxes of a command's dialog, and the JSON that is made of what was typed in them.
//
// A field is `{ name, label, required, kind, options, suggested, value, placeholder }`. Its `parse(text)` turns what was
// typed into JSON text, or throws. `json(values)` does that for a field that draws on others, and may give null.

import { h } from "../dom.js";
import { suggestions } from "./filters.js";

const INPUT_PROPS = { date: { type: "date" }, count: { type: "number", min: 0, step: 1 } };
const PARSERS = { checkbox: () => "true", count: (text) => String(Number(text)) };

export function control({ name, label, required, kind, options, suggested, value, placeholder }) {
  if (kind === "checkbox") return h("label.check", { key: name }, h("input", { type: "checkbox", name }), label);
  const list = suggested && `suggested-${name}`;
  const props = { name, required, value, placeholder, list, autocomplete: "off", ...INPUT_PROPS[kind] };
  const input = options
    ? h(
        "select",
        { name },
        options.map((option) => h("option", { value: option }, option)),
      )
    : h(kind === "lines" ? "textarea" : "input", props);
  const caption = h("span", label, !required && h("span.muted", " (optional)"));
  return h("label", { key: name }, caption, input, list && suggestions(list, suggested));
}

export const valuesOf = (form) => Object.fromEntries(new FormData(form));

/** The members of a JSON object: those of `command`, and one for each field that was filled in. */
export function membersOf(command, fields, values) {
  const typed = fields.flatMap(({ name, kind, json, parse = PARSERS[kind] ?? JSON.stringify }) => {
    const text = json ? json(values) : values[name] && parse(values[name]);
    return text ? [`"${name}":${text}`] : [];
  });
  return [JSON.stringify(command).slice(1, -1), ...typed].join();
}
