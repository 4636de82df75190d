// One job: how it stands, what may be done, its phases, its output, and why.

import { exactly } from "../components/filters.js";
import { jobActions, newEventsButton, runAgainButton } from "../components/job-actions.js";
import { jobNote } from "../components/job-table.js";
import { loadOutputChoice, outputPanel } from "../components/output-panel.js";
import {
  badge,
  definitionLink,
  empty,
  eventLink,
  facts,
  heading,
  id,
  item,
  mayReadDefinitions,
  name,
  panel,
  time,
} from "../components/parts.js";
import { blockersPanel, whyPanel } from "../components/why.js";
import { h } from "../dom.js";
import { runTime } from "../format.js";
import { href, hrefWith } from "../route.js";

export const title = (route) => `Job #${route.id}`;

export async function load({ route, read }) {
  const [job, why] = await Promise.all([read(`jobs/${route.id}`), read(`why/${route.id}`)]);
  return { job, why, choice: await loadOutputChoice(job, route, read) };
}

export function render({ job, why, choice }, route) {
  const links = [
    h("a", { href: href("jobs", { definition: exactly(job.definition) }) }, "Its other jobs"),
    " · ",
    h("a", { href: href("log", { job: job.id }) }, "Log entries"),
    mayReadDefinitions() && [
      " · ",
      definitionLink("job", job.definition, "Definition"),
      " · ",
      h("a", { href: href("graph", { focus: `job:${job.definition}` }) }, "Graph"),
    ],
  ];
  const actions = [jobActions(job), newEventsButton(job), runAgainButton(job)];
  return [
    heading([name(job.definition), id(job.id), badge(job.status)], links, ...actions),
    h(".panel.padded", factsOf(job)),
    h(
      ".columns",
      h(
        ".column",
        blockersPanel(why, job),
        phasesPanel(job),
        job.phases.length > 0 && outputPanel(job, choice, route),
        inputsPanel(job),
      ),
      h(".column", whyPanel(why)),
    ),
  ];
}

function factsOf(job) {
  return facts([
    ["Business date", job.date],
    ["Key", job.key !== job.date && name(job.key)],
    ["Item", job.item != null && name(job.item)],
    ["Requested", time(job.requested)],
    ["Asked for by", job.requesters.length > 0 && name(job.requesters.join(", "))],
    ["Held until", time(job.held_until)],
    ["Started", time(job.started_at)],
    ["Ended", time(job.ended_at)],
    ["Ran for", runTime(job)],
    ["Attempt", job.attempt],
    ["Queue", name(job.queue)],
    ["Agent", job.agent && name(job.agent)],
    ["Frequency", job.frequency && name(job.frequency)],
    ["Profile", job.profile && name(job.profile)],
    ["Run", job.run && h("a", { href: href(`runs/${job.run}`) }, name(job.workflow))],
    ["Parent", job.parent && h("a", { href: href(`jobs/${job.parent}`) }, `#${job.parent}`)],
    ["Outcome", job.ended_at && jobNote(job) && h("bdi.wrapped", jobNote(job))],
    ["Run time", job.overran && "Over its limit"],
  ]);
}

const failuresFirst = (a, b) => (b.status === "Failed") - (a.status === "Failed");

function phasesPanel(job) {
  const taskLine = (phase, task) => {
    const told = task.description === String(task.exit_code) ? "" : task.description;
    const ending = task.stopped ? "stopped" : task.exit_code != null && `exit ${task.exit_code}`;
    const about = [ending, told, task.reused && "from an earlier attempt"];
    return item(
      task.name,
      h("span.status", badge(task.status)),
      [
        h(
          "a.name",
          { href: hrefWith({ task: `${phase.name}/${task.name}`, attempt: null }), title: "Show its output" },
          name(task.name),
        ),
        h("span.muted", name(about.filter(Boolean).join(" · "))),
      ],
      null,
      h("span.muted", task.machine && name(task.machine)),
      h("span.muted", runTime(task)),
    );
  };
  const phaseLine = (phase, index) =>
    h(
      "li",
      { key: phase.name },
      h("header", h("span.step", index + 1), h("strong", name(phase.name)), badge(phase.status ?? "NotReached")),
      phase.error && h("p.problem", h("bdi", phase.error)),
      h(
        "ul.items",
        phase.tasks.toSorted(failuresFirst).map((task) => taskLine(phase, task)),
      ),
    );
  const phases = job.phases.length
    ? h("ol.phases", job.phases.map(phaseLine))
    : empty("This job has no work of its own.");
  return panel("Phases and tasks", {}, phases);
}

function inputsPanel({ events, parameters, result }) {
  const taken = events.map((event) =>
    item(
      event.id,
      null,
      [eventLink(event.event), event.key && name(event.key), h("a", { href: href(`why/${event.id}`) }, id(event.id))],
      event.comment && name(event.comment),
    ),
  );
  const given = Object.entries(parameters).map(([parameter, value]) => [parameter, h("bdi.wrapped", value)]);
  return [
    taken.length > 0 && panel("Events it took", {}, h("ul.items", taken)),
    given.length > 0 && panel("Parameters", {}, h(".padded", facts(given))),
    result != null && panel("Result", {}, h(".padded", h("bdi.wrapped", JSON.stringify(result)))),
  ];
}
