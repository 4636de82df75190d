// A button that asks for confirmation and a comment, and then sends one command.

import { post } from "../api.js";
import { h } from "../dom.js";
import { sentence } from "../format.js";
import { refreshNow } from "../live.js";
import { hasPermission } from "../store.js";
import { announce, closeDialog, isDialogOpen, showDialog } from "./dialog.js";
import { button } from "./parts.js";

/**
 * `subject` completes the dialog's title. A field is `{ name, label, required, kind, options, value, parse }`, where
 * `parse` turns what was typed into JSON text, or throws.
 */
export function commandButton(label, subject, command, { style, ...options } = {}) {
  if (!hasPermission(command.type === "event.raise" ? "raise" : "command")) return null;
  const open = () => ask(label, subject, command, style, options);
  return button(label, open, { class: style, "aria-label": `${label} ${subject}`.trim() });
}

function ask(label, subject, command, style, { fields = [], note, commentRequired = false }) {
  const all = [...fields, { name: "comment", label: "Comment", required: commentRequired }];
  // The same request id for the same content makes it safe to press again after an answer was lost.
  const requestIds = new Map();
  let sending = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (sending) return;
    try {
      const members = membersOf(command, all, new FormData(event.target));
      if (!requestIds.has(members)) requestIds.set(members, crypto.getRandomValues(new Uint32Array(4)).join("-"));
      sending = true;
      const receipt = await post("commands", `{${members},"request_id":"${requestIds.get(members)}"}`);
      closeDialog();
      announce([`Done: ${label.toLowerCase()} `, h("bdi", subject), ` (position ${receipt.position})`]);
      refreshNow();
    } catch (error) {
      const text = sentence(error.message) + (error.isOutage ? " Trying again will not do it twice." : "");
      if (isDialogOpen()) draw(text);
      else announce(text);
    } finally {
      sending = false;
    }
  }

  function draw(error) {
    const confirm = h("button", { class: style === "danger" ? "danger solid" : "primary" }, label);
    showDialog(
      [`${label} `, h("bdi", subject)],
      h(
        "form",
        { onsubmit },
        note && h("p.muted", note),
        all.map(control),
        error && h("p.problem", { role: "alert" }, error),
        h(".actions", button("Close", closeDialog), confirm),
      ),
    );
  }
  draw();
}

function control({ name, label, required, kind, options, value, placeholder }) {
  if (kind === "checkbox") return h("label.check", h("input", { type: "checkbox", name }), label);
  const props = { name, required, value, placeholder, autocomplete: "off" };
  const input = options
    ? h(
        "select",
        { name },
        options.map((option) => h("option", { value: option }, option)),
      )
    : h(kind === "lines" ? "textarea" : "input", props);
  return h("label", h("span", label, !required && h("span.muted", " (optional)")), input);
}

function membersOf(command, fields, form) {
  const typed = fields.flatMap(({ name, kind, parse = JSON.stringify }) => {
    const text = form.get(name);
    return text ? [`"${name}":${kind === "checkbox" ? true : parse(text)}`] : [];
  });
  return [JSON.stringify(command).slice(1, -1), ...typed].join();
}
