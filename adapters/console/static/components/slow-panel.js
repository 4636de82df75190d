// What stands in a panel until its slow read has an answer.

import { h } from "../dom.js";
import { sentence } from "../format.js";
import { button, empty } from "./parts.js";

/** `draw` is given the answer, once there is one. */
export function whenRead(reading, draw) {
  if (reading.error) return h("div", { key: "problem", role: "alert" }, empty(sentence(reading.error.message)));
  return reading.value
    ? draw(reading.value)
    : h(".empty.pending", { key: "pending", role: "status" }, "Working it out…");
}

export function refreshButton(reading) {
  return button("Refresh", () => reading.isPending || reading.repeat(), { "aria-disabled": reading.isPending });
}
