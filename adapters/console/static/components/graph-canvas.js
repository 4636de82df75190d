// A laid-out graph on the page: its arrows, and a box for each node.

import { h } from "../dom.js";
import { number, pluralize } from "../format.js";
import { NODE_HEIGHT, NODE_WIDTH } from "../graph/layout.js";
import { currentRoute, hrefWith } from "../route.js";
import { statusStyle } from "../statuses.js";
import { requestRender } from "../store.js";
import { KINDS } from "../catalog.js";
import { icon } from "./icon.js";
import { badge } from "./parts.js";

const MIN_SCALE = 0.7;

let hovered = null;
let widthPx = Infinity;

const isFitted = () => Boolean(currentRoute().params.fit);
const isTooWide = (drawing) => widthPx < MIN_SCALE * drawing.width;

// What must be scrolled anyway is not shrunk, unless that is asked for.
const scaleOf = (drawing) => (isTooWide(drawing) && !isFitted() ? 1 : Math.min(1, widthPx / drawing.width));

/** Shrinks a drawing that is too wide to read whole, or brings it back. */
export function fitLink(drawing) {
  const [label, fit] = isFitted() ? ["Full size", null] : ["Fit to view", 1];
  return isTooWide(drawing) && h("a.button.fit", { href: hrefWith({ fit }) }, label);
}

/**
 * `describe(node)` gives `{ status, link, detail, isCritical }`. `isCritical(edge)` picks the arrows to stress. It opens
 * with the node `start` in sight.
 */
export function graphCanvas(drawing, { focus, start = focus, describe, isCritical = () => false }) {
  const canvas = {
    "--width": `${drawing.width}px`,
    "--height": `${drawing.height}px`,
    "--node-width": `${NODE_WIDTH}px`,
    "--node-height": `${NODE_HEIGHT}px`,
    "--scale": scaleOf(drawing),
  };
  return h(
    ".scroller.graph",
    { key: `${focus} ${isFitted()}`, patched: (element) => place(element, drawing, start) },
    h(
      ".canvas",
      canvas,
      arrows(drawing, isCritical),
      drawing.nodes.map((node) => box(node, describe(node), focus)),
    ),
  );
}

function place(element, drawing, start) {
  if (widthPx !== element.clientWidth) {
    widthPx = element.clientWidth;
    requestRender();
  } else if (element.drawing !== drawing) {
    element.drawing = drawing;
    const node = drawing.nodes.find(({ id }) => id === start);
    if (!node) return;
    const scale = scaleOf(drawing);
    element.scrollTo(
      scale * (node.x + NODE_WIDTH / 2) - element.clientWidth / 2,
      scale * (node.y + NODE_HEIGHT / 2) - element.clientHeight / 2,
    );
  }
}

function arrows({ edges, width, height }, isCritical) {
  const arrow = (edge) => {
    const { from, to, line, head, conditional } = edge;
    const kinds = [conditional && "dashed", isCritical(edge) && "critical", [from, to].includes(hovered) && "lit"];
    return h("g", { class: kinds.filter(Boolean).join(" ") }, h("path", { d: line }), h("path.head", { d: head }));
  };
  return h("svg", { width, height, "aria-hidden": true }, edges.map(arrow));
}

function box(node, { status, link, detail, isCritical }, focus) {
  const kind = KINDS[node.kind];
  const point = (id) => () => {
    hovered = id;
    requestRender();
  };
  const centring = `Centre on ${node.name}${node.hidden ? `, which has ${pluralize(node.hidden, "more link")}` : ""}`;
  return h(
    `.node.${node.kind}-node.${status ? statusStyle(status).tone : "idle"}`,
    {
      key: node.id,
      class: [node.id === focus && "centre", isCritical && "critical"].filter(Boolean).join(" "),
      "--x": `${node.x}px`,
      "--y": `${node.y}px`,
      onpointerenter: point(node.id),
      onpointerleave: point(null),
    },
    h(
      "a.open",
      { href: link, onfocus: point(node.id), onblur: point(null) },
      h(
        "span.title",
        { title: `${kind.label} ${node.name}` },
        icon(kind.icon),
        h("span.unseen", `${kind.label} ${node.name}`),
        h("bdi", { "aria-hidden": true }, node.label),
      ),
      h("span.standing", status && badge(status), detail),
    ),
    h(
      "a.centring",
      {
        href: hrefWith({ focus: node.id }),
        title: centring,
        "aria-label": centring,
        class: node.hidden ? "more" : null,
      },
      node.hidden ? `+${number(node.hidden)}` : icon("focus"),
    ),
  );
}
