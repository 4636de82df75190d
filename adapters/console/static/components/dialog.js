// One modal dialog at a time, and the short notice that follows a command.

import { h, render } from "../dom.js";

const NOTICE_MS = 4_000;
const dialog = document.body.appendChild(document.createElement("dialog"));
const notices = document.body.appendChild(document.createElement("output"));
dialog.setAttribute("aria-labelledby", "dialog-title");
notices.className = "notices";
let noticeTimer;

dialog.onclose = () => {
  if (dialog.open) return;
  render(dialog);
  // The button that opened it is often gone once its command has been carried out.
  if (document.activeElement === document.body) document.querySelector("main")?.focus({ preventScroll: true });
};

/** Called again while it is open, it updates the content. */
export function showDialog(title, ...content) {
  if (!dialog.open) render(dialog);
  render(dialog, h("h2", { id: "dialog-title" }, title), content);
  if (!dialog.open) dialog.showModal();
}

export const closeDialog = () => dialog.close();
export const isDialogOpen = () => dialog.open;

export function announce(text) {
  clearTimeout(noticeTimer);
  render(notices, h("p", text));
  noticeTimer = setTimeout(render, NOTICE_MS, notices);
}
