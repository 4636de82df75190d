// One run: when it should end, its jobs as a graph and on a timeline, and the chain of them that decides its end.

import { getAll } from "../api.js";
import { fitLink, graphCanvas } from "../components/graph-canvas.js";
import { runActions } from "../components/job-actions.js";
import { runProgress } from "../components/overview-panels.js";
import {
  badge,
  definitionLink,
  empty,
  facts,
  heading,
  id,
  mayReadDefinitions,
  name,
  panel,
  time,
} from "../components/parts.js";
import { fanOutProgress, timelinePanel } from "../components/run-timeline.js";
import { blockersPanel } from "../components/why.js";
import { h } from "../dom.js";
import { duration, now, number, pluralize, runTime } from "../format.js";
import { layOut } from "../graph/layout.js";
import { statusOfStep, stepsOf, tellingStep } from "../graph/run.js";
import { subgraphAround } from "../graph/selection.js";
import { href, hrefWith } from "../route.js";
import { runStatus } from "../statuses.js";

export const title = (route) => `Run #${route.id}`;

export async function load({ route, read, previous }) {
  const [timeline, jobs] = await Promise.all([
    read(`runs/${route.id}/timeline`),
    getAll(read, "jobs", { run: route.id }, (job) => job.id),
  ]);
  const { run } = timeline;
  const steps = stepsOf(jobs);
  const { focus } = route.params;
  const shape = JSON.stringify([focus, [...steps.values()].map((step) => [step.id, ...step.previous])]);
  return {
    run,
    steps,
    shape,
    drawing: previous?.shape === shape ? previous.drawing : layOut(subgraphAround(steps, focus)),
    estimates: new Map(timeline.jobs.map((each) => [each.id, each])),
    critical: new Set(timeline.critical_path),
    why: run.gate && (await read(`why/${run.id}`)),
  };
}

export function render(data, route) {
  const { run, steps, why } = data;
  const links = [
    h("a", { href: href("jobs", { run: run.id }) }, "Its jobs"),
    " · ",
    h("a", { href: href(`why/${run.id}`) }, "Why"),
    mayReadDefinitions() && [" · ", definitionLink("workflow", run.workflow, "Definition")],
  ];
  return [
    heading(
      [name(run.workflow), id(run.id), badge(runStatus(run)), run.at_risk && badge("AtRisk")],
      links,
      runActions(run),
    ),
    h(".panel.padded.summary", factsOf(run), guessNote(data)),
    why && blockersPanel(why),
    steps.size ? [graphPanel(data, route), timelinePanel(data, route)] : h(".panel", empty("It has no job to show.")),
  ];
}

function factsOf(run) {
  const proviso = run.failed > 0 && ", if what failed is restarted now";
  return facts([
    ["Business date", run.date],
    ["Key", run.key !== run.date && name(run.key)],
    ["Progress", runProgress(run).text],
    ["Held until", time(run.held_until)],
    ["Started", time(run.started_at)],
    ["Ended", time(run.ended_at)],
    ["Ran for", runTime(run)],
    ["Expected end", (run.expected_end && [time(run.expected_end), proviso]) || (run.status === "Open" && "Not known")],
    ["Due", run.due && [time(run.due), margin(run)]],
  ]);
}

function guessNote({ steps, estimates }) {
  const jobs = [...steps.values()].flatMap((step) => step.jobs);
  const untimed = jobs.filter((job) => !job.ended_at && job.phases.length && estimates.get(job.id)?.duration === null);
  if (!untimed.length) return null;
  const count = pluralize(untimed.length, "job");
  return h("p.muted", `No recent duration is known for ${count}, so the times allow a minute for each phase.`);
}

function margin({ due, ended_at, expected_end, failed }) {
  const overdueMs = now() - Date.parse(due);
  if (!ended_at && overdueMs > 0) return h("span.toned.bad", ` overdue by ${duration(overdueMs)}`);
  const spareMs = Date.parse(due) - Date.parse(ended_at ?? expected_end);
  if (Number.isNaN(spareMs)) return null;
  if (spareMs >= 0) return h(`span.toned.${failed ? "warn" : "good"}`, ` ${duration(spareMs)} to spare`);
  return h("span.toned.bad", ` ${ended_at ? "missed" : "expected to miss it"} by ${duration(-spareMs)}`);
}

function graphPanel({ steps, drawing, critical }, route) {
  const stepOfJob = new Map([...steps.values()].flatMap((step) => step.jobs.map((job) => [job.id, step.id])));
  const path = [...new Set([...critical].map((job) => stepOfJob.get(job)))];
  const describe = (node) => {
    const step = steps.get(node.id);
    return {
      status: statusOfStep(step),
      link: step.isFanOut ? hrefWith({ unfold: step.id }) : href(`jobs/${step.jobs[0].id}`),
      detail: step.isFanOut && fanOutProgress(step),
      isCritical: path.includes(step.id),
    };
  };
  const isCritical = ({ from, to }) => path.includes(from) && path[path.indexOf(from) + 1] === to;
  const extent = `${number(drawing.nodes.length)} of ${number(steps.size)} drawn. The timeline has them all.`;
  const aside = h(
    ".legends",
    drawing.nodes.length < steps.size && h("span.muted", extent),
    h("span.legend", h("span.line.critical"), "critical path"),
    h("span.legend", h("span.line.dashed"), "on a failure"),
    fitLink(drawing),
  );
  const { focus } = route.params;
  const canvas = graphCanvas(drawing, { focus, start: focus ?? tellingStep(steps)?.id, describe, isCritical });
  return panel("Graph", { aside, class: "clipped run-graph" }, canvas);
}
