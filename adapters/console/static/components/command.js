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
import { control, membersOf, valuesOf } from "./fields.js";
import { announce } from "./notices.js";
import { button, name } from "./parts.js";
import { createPreview } from "./preview.js";

/**
 * Null if the token may not give the command. `subject` completes the dialog's title. The options are:
 * - `fields`: a list (see fields.js), or a function that makes one from the values typed so far
 * - `preview`: what the command would do (see preview.js). It is refused if that has changed since it was shown
 * - `note`, `commentRequired`, and `style` ("primary" or "danger")
 * - `check()`: throws if the subject has changed, for a command that takes no condition
 * - `made`: what the receipt's id names, such as "the job". The notice then links to it
 */
export function commandButton(label, subject, command, options = {}) {
  if (!mayGive(command.type)) return null;
  const open = () => ask(label, subject, command, options);
  return button(label, open, { class: options.style, "aria-label": `${label} ${subject}`.trim() });
}

function ask(label, subject, command, options) {
  const { fields = [], note, commentRequired = false, style, check, made } = options;
  const comment = { name: "comment", label: "Comment", required: commentRequired };
  const allFields = () => [...(Array.isArray(fields) ? fields : fields(values)), comment];
  const preview = options.preview && createPreview(options.preview, () => dialog.isOpen() && draw());
  const title = [`${label} `, name(subject)];
  const dialog = openDialog(title);
  const requestId = crypto.getRandomValues(new Uint32Array(4)).join("-");
  let values = {};
  let problem = null;
  let isSending = false;
  // What was sent and got no answer. It may have been carried out, so it can be sent again but not changed.
  let unanswered = null;

  function oninput({ currentTarget }) {
    values = valuesOf(currentTarget);
    preview?.follow(values);
    draw();
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (isSending) return;
    try {
      if (!unanswered) values = valuesOf(event.target);
      const body = unanswered ?? `{${membersOf(command, allFields(), values)},"request_id":"${requestId}"}`;
      isSending = true;
      problem = null;
      draw();
      if (!unanswered) await Promise.all([check?.(), preview?.confirm(values)]);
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
      problem = unanswered ? `${reason} It may have been done. Sending it again will not do it twice.` : reason;
      draw();
    } else announce([unanswered ? "May not be done: " : "Not done: ", title, ". ", reason], { isProblem: true });
  }

  function draw() {
    const confirm = { class: style === "danger" ? "danger solid" : "primary", "aria-disabled": isSending };
    dialog.draw(
      h(
        "form",
        { onsubmit, oninput, "aria-busy": isSending },
        note && h("p.muted", note),
        h("fieldset", { disabled: isSending || unanswered != null }, allFields().map(control)),
        preview?.render(),
        problem && h("p.problem", { role: "alert" }, problem),
        h(
          ".actions",
          h("span.muted", { role: "status" }, isSending && "Sending…"),
          h("button", { type: "button", onclick: dialog.close }, isSending || unanswered ? "Close" : "Go back"),
          h("button", { ...confirm, patched: (element) => isSending && element.focus() }, label),
        ),
      ),
    );
  }
  preview?.follow(values);
  draw();
}
