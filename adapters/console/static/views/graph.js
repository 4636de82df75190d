// Events, jobs, workflows and schedules, in the order that one leads to another.

import { exactly } from "../components/filters.js";
import { icon } from "../components/icon.js";
import { PAGE_ITEMS, pagedList } from "../components/lists.js";
import { badge, button, empty, heading, name, panel } from "../components/parts.js";
import { h } from "../dom.js";
import { number, pluralize } from "../format.js";
import { layOut, NODE_HEIGHT, NODE_WIDTH } from "../graph/layout.js";
import { buildGraph, resolveFocus } from "../graph/model.js";
import { subgraphAround } from "../graph/selection.js";
import { readStanding } from "../graph/standing.js";
import { href, hrefWith, navigate } from "../route.js";
import { runStatus, statusStyle } from "../statuses.js";
import { requestRender, store } from "../store.js";

const KINDS = {
  event: ["Event", "flag"],
  job: ["Job", "job"],
  workflow: ["Workflow", "graph"],
  schedule: ["Schedule", "clock"],
};
const MIN_SCALE = 0.7;

let hovered = null;
let typed = "";
let matchesShown = PAGE_ITEMS;
let widthPx = Infinity;

export const title = () => "Graph";

/** A schedule is held or suspended only if the summary says so, and it lists those first. */
export const summaryLimit = () => 1_000;

export async function load({ route, summary, read, previous }) {
  if (store.me.scope.length) return null;
  const version = summary.definitions_position;
  const graph = previous?.version === version ? previous.graph : buildGraph(await read("definitions"));
  const focus = resolveFocus(graph, route.params.focus);
  const drawing =
    previous?.graph === graph && previous.focus === focus ? previous.drawing : layOut(subgraphAround(graph, focus));
  return { version, graph, focus, drawing, standing: await readStanding(read, summary, drawing.nodes) };
}

export function render(data) {
  const alone = (...message) => [heading("Graph"), h(".panel.fill", empty(...message))];
  if (!data) return alone("The graph needs a token without a scope.", "It is drawn from all the definitions.");
  const { graph, drawing, standing, focus } = data;
  if (!graph.size) return alone("Nothing is defined.", ["Load definitions with ", h("code", "latchlog apply"), "."]);
  const whole = pluralize(graph.size, "definition");
  const isPart = drawing.nodes.length < graph.size;
  const canvas = {
    "--width": `${drawing.width}px`,
    "--height": `${drawing.height}px`,
    "--node-width": `${NODE_WIDTH}px`,
    "--node-height": `${NODE_HEIGHT}px`,
    // What must be scrolled anyway is not shrunk.
    "--scale": widthPx < MIN_SCALE * drawing.width ? 1 : Math.min(1, widthPx / drawing.width),
  };
  return [
    heading("Graph"),
    h(
      ".toolbar",
      finder(graph),
      graph.has(focus) && h("span", "Around ", h("strong", name(graph.get(focus).name))),
      graph.has(focus) && h("a.button", { href: hrefWith({ focus: null }) }, "Back to the whole"),
    ),
    h(
      ".panel.fill",
      h(
        ".scroller.graph",
        { key: focus ?? "", patched: (element) => fit(element, drawing) },
        h(
          ".canvas",
          canvas,
          arrows(drawing),
          drawing.nodes.map((node) => box(node, standing.get(node.id), focus)),
        ),
      ),
      h(
        "footer.pager",
        h(
          "span.muted",
          isPart ? `${number(drawing.nodes.length)} of ${whole}. Find or centre on one to see others.` : whole,
        ),
        h("span.legend", h("span.line"), "waits for or raises"),
        h("span.legend", h("span.line.dashed"), "on a condition, a trigger or a failure"),
      ),
    ),
    drawing.nodes.some((node) => node.id === focus && node.hidden) && linksPanel(graph, graph.get(focus)),
  ];
}

/** Every link of a node that has more than can be drawn. */
function linksPanel(graph, { previous, next }) {
  const links = [...[...previous].map((id) => ["From", id]), ...[...next.keys()].map((id) => ["To", id])];
  const line = ([direction, id]) =>
    h(
      "li",
      { key: `${direction} ${id}` },
      h("span.muted", direction),
      h("a.what", { href: hrefWith({ focus: id, "skip-links": null }) }, name(graph.get(id).name)),
      h("span.muted", kindOf(graph.get(id))),
    );
  return panel("All its links", { count: number(links.length), class: "links" }, pagedList("links", links, line));
}

const kindOf = (node) => (node.isShared ? `Job in ${node.workflow}` : KINDS[node.kind][0]);

function fit(element, drawing) {
  if (widthPx !== element.clientWidth) {
    widthPx = element.clientWidth;
    requestRender();
  } else if (element.drawing !== drawing) {
    element.drawing = drawing;
    element.querySelector(".centre")?.scrollIntoView({ block: "center", inline: "center", container: "nearest" });
  }
}

function finder(graph) {
  const wanted = typed.trim().toLowerCase();
  const matches = wanted ? [...graph.values()].filter((node) => node.name.toLowerCase().includes(wanted)) : [];
  const best = matches.sort((a, b) => a.name.length - b.name.length).slice(0, matchesShown);
  const type = (text) => {
    typed = text;
    matchesShown = PAGE_ITEMS;
    requestRender();
  };
  const onkeydown = ({ key }) => {
    if (key !== "Enter" || !best.length) return;
    navigate(hrefWith({ focus: best[0].id }));
    type("");
  };
  const label = "Find a definition";
  const input = { type: "search", placeholder: label, "aria-label": label, value: typed, onkeydown };
  const match = (node) =>
    h(
      "a",
      { href: hrefWith({ focus: node.id }), onclick: () => type("") },
      name(node.name),
      h("span.muted", kindOf(node)),
    );
  const showMore = () => {
    matchesShown += PAGE_ITEMS;
    requestRender();
  };
  const extent = h(
    ".muted",
    matches.length ? `${number(best.length)} of ${number(matches.length)}` : "No name contains that.",
    best.length < matches.length && button("Show more", showMore),
  );
  return h(
    ".finder",
    h("input.filter", { ...input, oninput: ({ target }) => type(target.value) }),
    wanted && h(".matches.panel", best.map(match), extent),
  );
}

function arrows({ edges, width, height }) {
  const arrow = ({ from, to, line, head, conditional }) => {
    const kinds = [conditional && "dashed", [from, to].includes(hovered) && "lit"];
    return h("g", { class: kinds.filter(Boolean).join(" ") }, h("path", { d: line }), h("path.head", { d: head }));
  };
  return h("svg", { width, height, "aria-hidden": true }, edges.map(arrow));
}

function box(node, latest, focus) {
  const [kind, symbol] = KINDS[node.kind];
  const status = statusOf(node, latest);
  const point = (id) => () => {
    hovered = id;
    requestRender();
  };
  const centring = `Centre on ${node.name}${node.hidden ? `, which has ${pluralize(node.hidden, "more link")}` : ""}`;
  return h(
    `.node.${node.kind}-node.${status ? statusStyle(status).tone : "idle"}`,
    {
      key: node.id,
      class: node.id === focus ? "centre" : null,
      "--x": `${node.x}px`,
      "--y": `${node.y}px`,
      onpointerenter: point(node.id),
      onpointerleave: point(null),
    },
    h(
      "a.open",
      { href: pageOf(node, latest), onfocus: point(node.id), onblur: point(null) },
      h(
        "span.title",
        { title: `${kind} ${node.name}` },
        icon(symbol),
        h("span.unseen", `${kind} ${node.name}`),
        h("bdi", { "aria-hidden": true }, node.label),
      ),
      h(
        "span.standing",
        status ? badge(status) : h("code", node.cron),
        latest?.pending > 0 && `+${number(latest.pending)}`,
        node.isShared && h("bdi", `in ${node.workflow}`),
      ),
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

function statusOf(node, latest) {
  if (node.kind === "workflow" && latest) return runStatus(latest);
  if (node.kind !== "schedule") return latest?.status ?? "NotRun";
  const { schedules } = store.summary;
  const { held, suspended } = Object.hasOwn(schedules, node.name) ? schedules[node.name] : {};
  return (suspended && "Suspended") || (held && "Held") || null;
}

function pageOf({ kind, name }, latest) {
  if (kind === "event") return href("events", { name });
  if (kind === "job") return latest ? href(`jobs/${latest.id}`) : href("jobs", { definition: exactly(name) });
  return kind === "workflow" && latest ? href("jobs", { run: latest.id }) : hrefWith({ focus: `${kind}:${name}` });
}
