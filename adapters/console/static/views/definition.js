// One definition: whose it is, what it is tied to, when it runs next, how it has gone, and how it has changed.

import { KINDS, readCatalog } from "../catalog.js";
import { changesPanel } from "../components/changes.js";
import { commandButton } from "../components/command.js";
import { exactly } from "../components/filters.js";
import { readForecast, startsPanel } from "../components/forecast.js";
import { hasProjects, ownerLink, tagLinks } from "../components/labels.js";
import { pagedList } from "../components/lists.js";
import { MAX_PLOTTED, outcomesPanel } from "../components/outcomes.js";
import { definitionLink, empty, facts, heading, item, name, needsWholeView, panel } from "../components/parts.js";
import { submitButton } from "../components/submit.js";
import { h } from "../dom.js";
import { cronText, number } from "../format.js";
import { href } from "../route.js";
import { slowRead } from "../slow-reads.js";

const FORECAST_DAYS = 7;

export const title = (route) => route.params.name;

export async function load({ route, summary, read }) {
  const { kind, name } = route.params;
  const catalog = await readCatalog(read, summary);
  if (!catalog) return null;
  const entry = catalog.find(kind, name);
  const subject = `${KINDS[kind].section}.${name}`;
  const newest = { newest: true, limit: MAX_PLOTTED };
  const [jobs, runs] = await Promise.all([
    entry && kind === "job" && read("jobs", { definition: name, ...newest }),
    entry && kind === "workflow" && read("runs", { workflow: name, ...newest }),
  ]);
  return {
    catalog,
    entry,
    jobs,
    runs,
    changes: slowRead("history", route, [subject, catalog.version], (get) =>
      get(`history/${encodeURIComponent(subject)}`),
    ),
    forecast: entry && kind !== "event" && readForecast(route, summary, FORECAST_DAYS),
  };
}

export function render(data, { params }) {
  const top = [name(params.name), h("span.tag", KINDS[params.kind].label)];
  if (!data) return [heading(top), h(".panel", needsWholeView("A definition's page"))];
  const { catalog, entry, jobs, runs, changes, forecast } = data;
  if (!entry) return [heading(top, "It is not among the definitions in force."), changesPanel(changes)];
  const { causes, effects } = linksOf(catalog.graph, entry);
  return [
    heading(top, placesOf(entry), actionsOf(catalog, entry)),
    h(
      ".panel.padded.summary",
      h("p.wrapped", h("bdi", entry.spec.description ?? "It has no description.")),
      factsOf(entry),
    ),
    h(
      ".columns",
      h(
        ".column",
        jobs && outcomesPanel(jobs, "job", href("jobs", { definition: exactly(entry.name) })),
        runs && outcomesPanel(runs, "run", href("runs", { workflow: exactly(entry.name) })),
        forecast && startsPanel(`Next ${FORECAST_DAYS} days`, forecast, isStartOf(entry)),
        changesPanel(changes),
      ),
      h(
        ".column",
        linksPanel("Waits for or is started by", "causes", causes),
        linksPanel("Leads to", "effects", effects),
      ),
    ),
  ];
}

function placesOf({ kind, name }) {
  return [
    h("a", { href: href("graph", { focus: `${kind}:${name}` }) }, "Graph"),
    kind === "event" && [" · ", h("a", { href: href("events", { name }) }, "Its queue")],
    kind === "schedule" && [
      " · ",
      h("a", { href: href("schedules", { find: exactly(name) }) }, "Trigger, hold or backfill"),
    ],
  ];
}

function actionsOf(catalog, { kind, name }) {
  if (kind === "job") return submitButton(catalog, name);
  const fields = [
    { name: "date", label: "Business date", kind: "date" },
    { name: "hold", label: "Build it held", kind: "checkbox" },
  ];
  const options = { fields, style: "primary", made: "the run" };
  return kind === "workflow" && commandButton("Build", name, { type: "workflow.build", workflow: name }, options);
}

function factsOf({ spec, owner, tags, project }) {
  const parameters = Object.keys(spec.parameters ?? {});
  return facts([
    ["Project", hasProjects() && h("a", { href: href("definitions", { project }) }, name(project))],
    ["Owner", ownerLink(owner) ?? "Nobody is named"],
    ["Tags", tagLinks(tags)],
    ["Cron", spec.cron && h("code", cronText(spec.cron))],
    ["Time zone", spec.timezone],
    ["Due", spec.due],
    ["Queue", spec.queue && name(spec.queue)],
    ["Agent", spec.agent && name(spec.agent)],
    ["Uses", spec.uses && h("a", { href: href("resources") }, name(Object.keys(spec.uses).join(", ")))],
    ["Approvals", spec.approval && (spec.approval.count ?? 1)],
    ["Parameters", parameters.length > 0 && name(parameters.join(", "))],
  ]);
}

/** For a schedule, those of whatever it submits or builds. */
function isStartOf({ kind, name, spec }) {
  const job = kind === "job" ? name : spec.submit;
  const workflow = kind === "workflow" ? name : spec.build;
  return (start) => (job ? start.definition === job : start.workflow === workflow);
}

// A job has a node in each of its workflows, and its links are those of them all.
function linksOf(graph, { kind, name }) {
  const own = [...graph.values()].filter((node) => node.kind === kind && node.name === name);
  const nodes = (ids) => [...new Set(ids)].map((id) => graph.get(id));
  return {
    causes: nodes(own.flatMap((node) => [...node.previous])),
    effects: nodes(own.flatMap((node) => [...node.next.keys()])),
  };
}

function linksPanel(title, list, nodes) {
  const line = (node) =>
    item(
      node.id,
      null,
      definitionLink(node.kind, node.name),
      node.workflow && ["in ", definitionLink("workflow", node.workflow)],
      h("span.muted", KINDS[node.kind].label),
    );
  if (!nodes.length) return panel(title, {}, empty("Nothing."));
  return panel(title, { count: number(nodes.length) }, pagedList(list, nodes, line));
}
