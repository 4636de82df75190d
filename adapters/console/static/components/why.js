// Why something happened and what it waits for, as the engine explains it.

import { h } from "../dom.js";
import { number } from "../format.js";
import { href } from "../route.js";
import { icon } from "./icon.js";
import { panel, time } from "./parts.js";

const MAX_INDENT = 6;

export function blockersPanel(why) {
  const obstacle = ({ text, release, ids }) =>
    h(
      "li",
      h("span.lead.warn", icon("hourglass")),
      h(".what", h("p", text), release && h("p.detail.wrapped", "Released by: ", release)),
      h(
        ".trail",
        ids.slice(0, 5).map((id) => h("a", { href: href(`why/${id}`) }, `#${id}`)),
      ),
    );
  return why.waiting_for.length > 0 && panel("Waiting for", {}, h("ul.items", why.waiting_for.map(obstacle)));
}

export function whyPanel(why) {
  const tree = (reasons) =>
    h(
      "ul.tree",
      reasons.map((each) => branch(each, why.id, 0)),
    );
  return panel(
    "Why",
    {},
    h(
      ".padded",
      tree([why.cause]),
      why.origin && [h("h3", `It began ${number(why.steps)} steps earlier`), tree([why.origin])],
      why.outcomes.length > 0 && [h("h3", "What became of it"), tree(why.outcomes)],
      why.notes.map((note) => h("p.muted", note)),
    ),
  );
}

function branch(reason, ownId, depth) {
  const { position, id, because = [] } = reason;
  const about = [
    time(reason.time),
    h("a", { href: href("log", { before: position + 1 }) }, `entry ${position}`),
    id != null && id !== ownId && h("a", { href: href(`why/${id}`) }, reason.more ? "earlier causes" : `open #${id}`),
    reason.repeated && h("span", "explained elsewhere in this tree"),
  ];
  const causes = because.map((each) => branch(each, ownId, depth + 1));
  return h(
    "li",
    h("p", depth > 0 && h("span.muted", "because "), h("bdi", reason.text)),
    h("p.about", about),
    causes.length > 0 && h("ul", { class: depth < MAX_INDENT ? "indented" : null }, causes),
  );
}
