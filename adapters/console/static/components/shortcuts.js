// Keys that work anywhere outside a text box.

import { h } from "../dom.js";
import { href, hrefWith, navigate } from "../route.js";
import { SECTIONS } from "../sections.js";
import { store } from "../store.js";
import { isDialogOpen, openDialog } from "./dialog.js";
import { button } from "./parts.js";
import { step } from "./time-bar.js";

const SHORTCUTS = new Map([
  ...SECTIONS.slice(0, 9).map(({ path, label }, index) => [`${index + 1}`, [label, () => navigate(href(path))]]),
  ["/", ["Filter", () => document.querySelector("input.filter")?.focus()]],
  ["[", ["One entry back", () => step(-1)]],
  ["]", ["One entry forward", () => step(1)]],
  ["n", ["Back to now", () => navigate(hrefWith({ at: null }))]],
  ["?", ["This list", showShortcuts]],
]);

export function listenForKeys() {
  addEventListener("keydown", (event) => {
    const typing = event.target.matches("input:not([type=range]), textarea, select");
    const modified = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    if (typing || modified || isDialogOpen() || !store.page || !SHORTCUTS.has(event.key)) return;
    event.preventDefault();
    SHORTCUTS.get(event.key)[1]();
  });
}

export function showShortcuts() {
  const rows = [...SHORTCUTS, ["↑ ↓", ["Between the rows of a table"]]];
  const dialog = openDialog("Keyboard shortcuts");
  dialog.draw(
    h(
      "dl.keys",
      rows.map(([key, [label]]) => [h("dt", h("kbd", key)), h("dd", label)]),
    ),
    h(".actions", button("Close", dialog.close)),
  );
}
