// A button that asks for confirmation and a comment, and then sends one command.
//
// The command is fixed when the dialog opens, and should carry as conditions whatever the dialog says of its subject.
// All that a dialog sends has one request id, so the engine carries it out at most once.

import { post } from "../api.js";
import { h } from "../dom.js";
import { sentence } from "../format.js";
import { refreshNow } from "../live.js";
import { href } from "../route.js";
import { mayGive } from "../store.js";
import { openDialog } from "./dialog.js";
import { announce } from "./notices.js";
import { button } from "./parts.js";

/**
 * Null if the token may not give the command. `subject` completes the dialog's title. The options are:
 * - `fields`: each `{ name, label, required, kind, options, value, parse }`, where `parse` turns what was typed into
 *   JSON text, or throws
 * - `note`, `commentRequired`, and `style` ("primary" or "danger")
 * - `check()`: throws if the subject has changed, for a command that takes no condition
 * - `made`: what the receipt's id names, such as "the job". The notice then links to it
 */
export function commandButton(label, subject, command, options = {}) {
  if (!mayGive(command.type)) return null;
  const open = () => ask(label, subject, command, options);
  return button(label, open, { class: options.style, "aria-label": `${label} ${subject}`.trim() });
}

function ask(label, subject, command, { fields = [], note, commentRequired = false, style, check, made }) {
  const all = [...fields, { name: "comment", label: "Comment", required: commentRequired }];
  const title = [`${label} `, h("bdi", subject)];
  const dialog = openDialog(title);
  const requestId = crypto.getRandomValues(new Uint32Array(4)).join("-");
  let isSending = false;
  // What was sent and got no answer. It may have been carried out, so it can be sent again but not changed.
  let unanswered = null;

  async function onsubmit(event) {
    event.preventDefault();
    if (isSending) return;
    try {
      const body = unanswered ?? `{${membersOf(command, all, new FormData(event.target))},"request_id":"${requestId}"}`;
      isSending = true;
      draw();
      if (!unanswered) await check?.();
      unanswered = body;
      succeed(await post("commands", body));
    } catch (error) {
      isSending = false;
      if (!error.isOutage) unanswered = null;
      fail(sentence(error.message));
    }
    refreshNow();
  }

  function succeed({ id }) {
    dialog.close();
    const link = made && id != null && [" ", h("a", { href: href(`why/${id}`) }, `See ${made} #${id}`)];
    announce(["Done: ", title, ".", link]);
  }

  function fail(reason) {
    if (dialog.isOpen()) {
      draw(unanswered ? `${reason} It may have been done. Sending it again will not do it twice.` : reason);
    } else announce([unanswered ? "May not be done: " : "Not done: ", title, ". ", reason], { isProblem: true });
  }

  function draw(error) {
    const confirm = { class: style === "danger" ? "danger solid" : "primary", "aria-disabled": isSending };
    dialog.draw(
      h(
        "form",
        { onsubmit, "aria-busy": isSending },
        note && h("p.muted", note),
        h("fieldset", { disabled: isSending || unanswered != null }, all.map(control)),
        error && h("p.problem", { role: "alert" }, error),
        h(
          ".actions",
          h("span.muted", { role: "status" }, isSending && "Sending…"),
          h("button", { type: "button", onclick: dialog.close }, isSending || unanswered ? "Close" : "Go back"),
          h("button", { ...confirm, patched: (element) => isSending && element.focus() }, label),
        ),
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
