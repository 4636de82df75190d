// Short notices in a corner, such as the one that follows a command.

import { h, render } from "../dom.js";
import { icon } from "./icon.js";

const NOTICE_MS = 10_000;
const MAX_PASSING = 2;
const corner = document.body.appendChild(document.createElement("output"));
corner.className = "notices";
let notices = [];

/** A problem stays until it is dismissed. */
export function announce(content, { isProblem = false } = {}) {
  const notice = { key: Math.random(), content, isProblem };
  const passing = notices.filter((each) => !each.isProblem).slice(1 - MAX_PASSING);
  show([...notices.filter((each) => each.isProblem), ...passing, notice]);
  if (!isProblem) setTimeout(dismiss, NOTICE_MS, notice);
}

export const clearNotices = () => show([]);

function dismiss(notice) {
  show(notices.filter((each) => each !== notice));
}

function show(list) {
  notices = list;
  const line = (notice) =>
    h(
      ".notice",
      { key: notice.key, class: notice.isProblem && "failed" },
      h("p", notice.content),
      h("button.plain", { "aria-label": "Dismiss", onclick: () => dismiss(notice) }, icon("cross")),
    );
  render(corner, notices.map(line));
}
