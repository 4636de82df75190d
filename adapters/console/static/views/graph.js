// Events, jobs, workflows and schedules, in the order that one leads to another.

import { KINDS, readCatalog } from "../catalog.js";
import { fitLink, graphCanvas } from "../components/graph-canvas.js";
import { labelFilters, labelParams, readLabelFilter } from "../components/labels.js";
import { PAGE_ITEMS, pagedList } from "../components/lists.js";
import { button, empty, heading, name, needsWholeView, nothingDefined, panel } from "../components/parts.js";
import { h } from "../dom.js";
import { cronText, number, pluralize } from "../format.js";
import { layOut } from "../graph/layout.js";
import { resolveFocus } from "../graph/model.js";
import { subgraphAround } from "../graph/selection.js";
import { readStanding } from "../graph/standing.js";
import { href, hrefWith, navigate } from "../route.js";
import { runStatus } from "../statuses.js";
import { requestRender, store } from "../store.js";

let typed = "";
let matchesShown = PAGE_ITEMS;

export const title = () => "Graph";

/** A schedule is held or suspended only if the summary says so, and it lists those first. */
export const summaryLimit = () => 1_000;

export async function load({ route, summary, read, previous }) {
  const graph = (await readCatalog(read, summary))?.graph;
  if (!graph) return null;
  const focus = resolveFocus(graph, route.params.focus);
  const choice = JSON.stringify([focus, labelParams(route)]);
  const isSame = previous?.graph === graph && previous.choice === choice;
  const keeps = isSame ? previous.keeps : await readLabelFilter(read, route);
  const drawing = isSame ? previous.drawing : layOut(subgraphAround(graph, focus, keeps));
  return { graph, focus, choice, keeps, drawing, standing: await readStanding(read, summary, drawing.nodes) };
}

export function frame(_, { graph, focus, keeps } = {}) {
  const centre = graph?.get(focus);
  return [
    heading("Graph"),
    h(
      ".toolbar",
      graph && finder([...graph.values()].filter(keeps)),
      labelFilters(),
      centre && h("span", "Around ", h("strong", name(centre.name))),
      centre && h("a.button", { href: hrefWith({ focus: null }) }, "Back to the whole"),
    ),
  ];
}

export function render(data, route) {
  const alone = (message) => [heading("Graph"), h(".panel.fill", message)];
  if (!data) return alone(needsWholeView("The graph"));
  const { graph, drawing, standing, focus } = data;
  if (!graph.size) return alone(nothingDefined());
  const canvas = drawing.nodes.length
    ? [graphCanvas(drawing, { focus, describe: (node) => describe(node, standing.get(node.id)) }), footer(data)]
    : empty("No definition matches.", "Try emptying the filters.");
  return [
    frame(route, data),
    h(".panel.fill", canvas),
    drawing.nodes.some((node) => node.id === focus && node.hidden) && linksPanel(graph, graph.get(focus)),
  ];
}

function footer({ graph, focus, keeps, drawing }) {
  const count = [...graph.values()].filter((node) => node.id === focus || keeps(node)).length;
  const whole = pluralize(count, "definition");
  const part = `${number(drawing.nodes.length)} of ${whole}. Find or centre on one to see others.`;
  return h(
    "footer.pager",
    h("span.muted", drawing.nodes.length < count ? part : whole),
    h("span.legend", h("span.line"), "waits for or raises"),
    h("span.legend", h("span.line.dashed"), "on a condition, a trigger or a failure"),
    fitLink(drawing),
  );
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

const kindOf = (node) => (node.isShared ? `Job in ${node.workflow}` : KINDS[node.kind].label);

function finder(nodes) {
  const wanted = typed.trim().toLowerCase();
  const matches = wanted ? nodes.filter((node) => node.name.toLowerCase().includes(wanted)) : [];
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
    ".finder.filter-box",
    h("input.filter", { ...input, oninput: ({ target }) => type(target.value) }),
    wanted && h(".matches.panel", best.map(match), extent),
  );
}

function describe(node, latest) {
  const status = statusOf(node, latest);
  const detail = [
    !status && h("code", cronText(node.cron)),
    latest?.pending > 0 && `+${number(latest.pending)}`,
    node.isShared && h("bdi", `in ${node.workflow}`),
  ];
  return { status, detail, link: pageOf(node, latest) };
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
  if (!latest) return href("definitions", { kind, name });
  return href(`${kind === "job" ? "jobs" : "runs"}/${latest.id}`);
}
