// Raising, clearing, releasing and withdrawing. The definition says whether a key or a comment is needed.

import { get } from "../api.js";
import { h } from "../dom.js";
import { number, pluralize } from "../format.js";
import { commandButton } from "./command.js";

const KEY = { name: "key", label: "Key", required: true };
const DATA = { name: "data", label: "Data, as JSON", kind: "lines", parse: checkedJson };

export function raiseButton(definition, style) {
  const fields = definition.keyed ? [KEY, DATA] : [DATA];
  const options = { fields, style, commentRequired: definition.require_raise_comment, made: "the event" };
  return commandButton("Raise", definition.name, { type: "event.raise", event: definition.name }, options);
}

/** Clears that one Raised event, and is refused if another has taken its place. */
export function clearButton(definition, { id, key, comment }) {
  const command = { type: "event.clear", event: definition.name, key: key ?? undefined, id };
  const next = definition.pending > 0 && "Any event Pending behind it becomes Raised, which may start jobs.";
  return commandButton("Clear", `${key ? `${definition.name}/${key}` : definition.name} #${id}`, command, {
    note: (comment || next) && [comment && [h("q", h("bdi", comment)), " "], next],
    commentRequired: definition.require_clear_comment,
  });
}

/** Lets jobs take an event that is held because its file is one of several for a date. */
export function releaseButton({ event, id, held }) {
  const note = "Jobs take it in its turn, so a correction would be loaded as a later date's file.";
  return held && commandButton("Release", `${event} #${id}`, { type: "event.release", event, id }, { note });
}

/** `queue` is what the engine answered about the definition, or about its one `key`. */
export function withdrawAllButton({ definition, pending_count, pending_keys }, key) {
  if (!pending_count) return null;
  const event = definition.name;
  const keys = definition.keyed && !key ? `, under ${pluralize(pending_keys, "key")}` : "";
  async function check() {
    const now = await get("event-queue", { event, key, limit: 1 });
    if (now.pending_count !== pending_count) throw new Error(`the count has changed to ${number(now.pending_count)}`);
  }
  return commandButton(
    `Withdraw ${number(pending_count)} Pending`,
    `of ${key ? `${event}/${key}` : event}${keys}`,
    { type: "event.withdraw", event, key },
    { style: "danger", note: "What is Raised stays.", check },
  );
}

// The text is sent as typed, since parsing it here would round long numbers.
function checkedJson(text) {
  try {
    JSON.parse(text);
  } catch (error) {
    throw new Error(`the data is not JSON: ${error.message}`);
  }
  return text;
}
