// The engine's sentences, which are written for a terminal, as the console shows them.

import { h } from "../dom.js";
import { dateTime } from "../format.js";
import { breakable } from "./parts.js";

// What stands in double quotes is a user's own text, and is left as it was written.
const QUOTED_OR_TIME = /("[^"]*"|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC)/;

/** Puts the sentence's times in the definitions' zone. */
export function prose(text) {
  const shown = (part, index) => {
    if (index % 2 === 0 || part.startsWith('"')) return breakable(part);
    const instant = part.replace(" ", "T").replace(" UTC", "Z");
    return Date.parse(instant) ? h("time", { datetime: instant }, dateTime(instant)) : part;
  };
  return h("bdi", text.split(QUOTED_OR_TIME).map(shown));
}
