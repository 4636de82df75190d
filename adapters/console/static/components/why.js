// Why something happened and what it waits for, as the engine explains it.

import { h } from "../dom.js";
import { number } from "../format.js";
import { href } from "../route.js";
import { icon } from "./icon.js";
import { pagedList } from "./lists.js";
import { entryLink, panel, time } from "./parts.js";
import { prose } from "./prose.js";
import { remedy } from "./remedy.js";

const FOLDED_DEPTH = 2;
const MAX_INDENT = 6;
const MAX_IDS_UNFOLDED = 5;

/** With `job`, what would release it is offered as buttons. */
export function blockersPanel({ waiting_for }, job) {
  const obstacle = ({ text, release, ids }) =>
    h(
      "li",
      h("span.lead.warn", icon("hourglass")),
      h(".what", h("p", prose(text)), release && h("p.detail", "Released by: ", remedy(release, job)), inTheWay(ids)),
    );
  return waiting_for.length > 0 && panel("Waiting for", {}, pagedList("obstacles", waiting_for, obstacle));
}

function inTheWay(ids) {
  const links = h(
    "p.about",
    ids.map((id) => h("a", { href: href(`why/${id}`) }, `#${id}`)),
  );
  if (ids.length <= MAX_IDS_UNFOLDED) return ids.length > 0 && links;
  return h("details", h("summary", `${number(ids.length)} in the way`), links);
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
    entryLink(position),
    id != null && id !== ownId && h("a", { href: href(`why/${id}`) }, reason.more ? "earlier causes" : `open #${id}`),
    reason.repeated && h("span", "explained elsewhere in this tree"),
  ];
  const causes = because.map((each) => branch(each, ownId, depth + 1));
  const list = h("ul", { class: depth < MAX_INDENT ? "indented" : null }, causes);
  return h(
    "li",
    h("p", depth > 0 && h("span.muted", "because "), prose(reason.text)),
    h("p.about", about),
    causes.length > 0 && (depth === FOLDED_DEPTH ? h("details", h("summary", "What led to that"), list) : list),
  );
}
