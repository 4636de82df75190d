// Modal dialogs. Each has its own element, so an answer that comes late can't touch one opened since.

import { h, render } from "../dom.js";

/** Opens a dialog, and gives `{ draw(...content), close(), isOpen() }`. Its `.actions` never scroll away. */
export function openDialog(title) {
  closeDialogs();
  const element = document.body.appendChild(document.createElement("dialog"));
  element.setAttribute("aria-labelledby", "dialog-title");
  element.onclose = () => {
    element.remove();
    // The button that opened it is often gone once its command has been carried out.
    if (document.activeElement === document.body) document.querySelector("main")?.focus({ preventScroll: true });
  };
  let wasShown = false;
  return {
    draw(...content) {
      render(element, h("h2", { id: "dialog-title" }, title), content);
      if (!wasShown) element.showModal();
      wasShown = true;
    },
    close: () => element.close(),
    isOpen: () => element.open,
  };
}

export const closeDialogs = () => document.querySelectorAll("dialog").forEach((each) => each.close());
export const isDialogOpen = () => document.querySelector("dialog[open]") != null;
