// Raising and clearing. The definition says whether a key or a comment is needed.

import { commandButton } from "./command.js";

const KEY = { name: "key", label: "Key", required: true };
const DATA = { name: "data", label: "Data, as JSON", kind: "lines", parse: checkedJson };

export function raiseButton(definition, style) {
  const fields = definition.keyed ? [KEY, DATA] : [DATA];
  const options = { fields, style, commentRequired: definition.require_raise_comment };
  return commandButton("Raise", definition.name, { type: "event.raise", event: definition.name }, options);
}

export function clearButton(definition, key) {
  if (definition.status !== "Raised") return null;
  const command = { type: "event.clear", event: definition.name, key: key ?? undefined };
  return commandButton("Clear", key ? `${definition.name}/${key}` : definition.name, command, {
    fields: definition.keyed && !key ? [KEY] : [],
    note: definition.pending > 0 && "The next Pending event in its queue becomes Raised, which may start jobs.",
    commentRequired: definition.require_clear_comment,
  });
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
