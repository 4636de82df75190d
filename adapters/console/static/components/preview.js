// What a command would do, shown in its dialog before it is confirmed.

import { h } from "../dom.js";
import { sentence } from "../format.js";

/**
 * `params(values)` gives what to ask for, or nothing while the form is incomplete. `load(params)` asks the engine, and
 * `draw(answer)` shows what it said. `redraw` is called when that changes.
 */
export function createPreview({ params, load, draw }, redraw) {
  let shown = {};

  async function follow(values) {
    const asked = params(values) || null;
    if (JSON.stringify(asked) === JSON.stringify(shown.asked)) return;
    const own = (shown = { asked });
    if (!asked) return;
    await load(asked).then(
      (answer) => (own.answer = answer),
      (error) => (own.error = error),
    );
    redraw();
  }

  /** Throws unless the command would still do what is on show. */
  async function confirm(values) {
    const seen = shown.answer;
    shown = { asked: params(values), answer: await load(params(values)) };
    if (JSON.stringify(seen) === JSON.stringify(shown.answer)) return;
    throw new Error(
      `${seen ? "what this would do has changed" : "here is what this would do"}; look, and confirm again`,
    );
  }

  function render() {
    const { asked, answer, error } = shown;
    const content = answer ? draw(answer) : h("p.muted", error ? sentence(error.message) : "Working it out…");
    return asked && h(".preview", { role: "group", "aria-label": "Preview", tabindex: 0 }, content);
  }

  return { follow, confirm, render };
}
