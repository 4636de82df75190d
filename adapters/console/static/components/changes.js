// A definition's history: who changed what, and when.

import { h } from "../dom.js";
import { number, words } from "../format.js";
import { pagedList, pageOf } from "./lists.js";
import { entryLink, name, panel, time } from "./parts.js";
import { whenRead } from "./slow-panel.js";

export function changesPanel(reading) {
  const list = (changes) => pagedList("changes", changes.toReversed(), line);
  return panel("Changes", { count: reading.value && number(reading.value.length) }, whenRead(reading, list));
}

function line({ position, time: when, actor, change, comment, differences }) {
  const shown = (value) => h("bdi", value == null ? "nothing" : JSON.stringify(value));
  const difference = ({ path, before, after }) =>
    h(
      "li",
      h(
        "code",
        h("strong", name(path)),
        ": ",
        change === "changed" && [h("del", shown(before)), " → "],
        shown(after ?? (change === "removed" ? before : null)),
      ),
    );
  // A large workflow has thousands.
  const page = pageOf(`fields-${position}`, differences);
  const list = [h("ul", page.rows.map(difference)), page.pager];
  return h(
    "li",
    { key: position },
    h(
      ".what",
      h("p", h("strong", words(change)), " by ", name(actor), comment && [": ", h("q", h("bdi", comment))]),
      h("p.about", time(when), entryLink(position)),
      change === "changed" ? list : differences.length > 0 && h("details", h("summary", "As it stood"), list),
    ),
  );
}
