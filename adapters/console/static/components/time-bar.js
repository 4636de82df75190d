// The slider over the log's positions. Anywhere but its end, every view shows the past and offers no action.

import { get } from "../api.js";
import { h } from "../dom.js";
import { dateTime, now, number, parseLocalTime, sentence } from "../format.js";
import { currentRoute, hrefWith, navigate } from "../route.js";
import { requestRender, store } from "../store.js";
import { openDialog } from "./dialog.js";
import { icon } from "./icon.js";
import { button } from "./parts.js";

// While the thumb is held the scale stays still, however the log grows.
let drag = null;

function travel(position, end = store.summary.end) {
  const at = position >= end ? null : Math.max(1, position);
  // A whole journey through the past is one step for Back.
  navigate(hrefWith({ at, before: null }), { replace: currentRoute().at != null });
}

function positionOnShow() {
  const { at } = currentRoute();
  return typeof at === "string" ? store.summary.position : (at ?? store.summary.end);
}

export function step(entries) {
  travel(positionOnShow() + entries);
}

export function timeBar() {
  const { summary, outage } = store;
  const { at } = currentRoute();
  const end = drag?.end ?? summary.end;
  const position = Math.min(drag?.position ?? positionOnShow(), end);
  const slider = h("input", {
    type: "range",
    min: 1,
    max: end,
    value: position,
    "aria-label": "Position in the log",
    "--filled": `${(100 * (position - 1)) / Math.max(1, end - 1)}%`,
    oninput({ target }) {
      drag = { end, position: Number(target.value) };
      requestRender();
    },
    onchange({ target }) {
      drag = null;
      travel(Number(target.value), end);
    },
    onblur: () => (drag = null),
  });
  const stepper = (label, name, entries) =>
    h("button.plain", { "aria-label": label, title: label, onclick: () => step(entries) }, icon(name));
  return h(
    "section.time-bar",
    { "aria-label": "Time" },
    mode(at, outage),
    h("button.plain.clock", { title: "Go to a time", onclick: askForTime }, dateTime(now()), zone()),
    stepper("One entry back", "left", -1),
    slider,
    stepper("One entry forward", "right", 1),
    h("span.position", number(position), h("span.muted", ` / ${number(end)}`)),
  );
}

const zone = () => h("span.muted", store.summary.timezone);

function mode(at, outage) {
  if (outage) return h("span.badge.bad", icon("cross"), "Offline");
  return at == null ? h("span.badge.good", h("span.dot"), "Live") : h("span.badge.held", icon("history"), "Past");
}

function askForTime() {
  const dialog = openDialog("Go to a time");

  async function onsubmit(event) {
    event.preventDefault();
    const at = new Date(parseLocalTime(new FormData(event.target).get("time")) + 999).toISOString();
    try {
      const { position, time } = await get("summary", { at });
      if (!dialog.isOpen()) return;
      dialog.close();
      // The engine's clock stops at the present, and its log holds nothing before the first entry.
      const isAhead = Date.parse(time) < Date.parse(at);
      navigate(hrefWith({ at: isAhead ? null : position ? at : 1, before: null }));
    } catch (error) {
      draw(sentence(error.message));
    }
  }

  const value = dateTime(now()).replace(" ", "T");
  const input = h("input", { type: "datetime-local", name: "time", step: 1, required: true, value });
  const draw = (error) =>
    dialog.draw(
      h(
        "form",
        { onsubmit },
        h("label", h("span", "Date and time in ", store.summary.timezone), input),
        error && h("p.problem", { role: "alert" }, error),
        h(".actions", button("Close", dialog.close), h("button.primary", "Go")),
      ),
    );
  draw();
}
