// The overview's panels for open runs, schedules, queues, agents and nodes.

import { h } from "../dom.js";
import { number, pluralize } from "../format.js";
import { href } from "../route.js";
import { commandButton } from "./command.js";
import { ago, badge, empty, item, name, panel, time } from "./parts.js";

const MAX_LISTED = 50;

function meter(done, whole, label) {
  return h("span.meter", { role: "img", "aria-label": label, "--filled": `${(100 * done) / Math.max(1, whole)}%` });
}

export function runsPanel({ runs, run_count }) {
  const line = (run) => {
    const finished = `${number(run.jobs - run.unfinished)} of ${number(run.jobs)} finished`;
    return item(
      run.id,
      null,
      [h("a.name", { href: href("jobs", { run: run.id }) }, name(run.workflow)), run.gate && badge(run.gate)],
      `${run.date} · ${finished}`,
      meter(run.jobs - run.unfinished, run.jobs, finished),
    );
  };
  return run_count > 0 && panel("Open runs", { count: number(run_count) }, h("ul.items.bounded", runs.map(line)));
}

export function schedulesPanel({ schedules }) {
  const line = ([schedule, { next, held, suspended }]) => {
    const action = (label, type) =>
      commandButton(label, `schedule ${schedule}`, { type: `schedule.${type}`, schedule });
    return item(
      schedule,
      null,
      [name(schedule), (suspended || held) && badge(suspended ? "Suspended" : "Held")],
      next ? [time(next), " · ", ago(next)] : "No time ahead",
      !suspended && !held && [action("Trigger", "trigger"), action("Hold", "hold")],
      suspended ? action("Resume", "resume") : held && action("Release", "release"),
    );
  };
  const stopped = ([, { held, suspended }]) => Number(held || suspended);
  const due = ([, { next }]) => (next ? Date.parse(next) : Number.MAX_VALUE);
  const lines = Object.entries(schedules)
    .sort((a, b) => stopped(b) - stopped(a) || due(a) - due(b))
    .map(line);
  return panel("Next scheduled", {}, lines.length ? h("ul.items.bounded", lines) : empty("No schedule is defined."));
}

export function queuesPanel({ queues }) {
  const line = ([queue, { limit, active, queued, held }]) => {
    const [label, type] = held ? ["Release", "queue.release"] : ["Hold", "queue.hold"];
    const used = `${number(active)} of ${number(limit)} in use`;
    return item(
      queue,
      null,
      [name(queue), held && badge("Held")],
      `${used}${queued ? ` · ${number(queued)} queued` : ""}`,
      meter(active, limit, used),
      commandButton(label, `queue ${queue}`, { type, queue }),
    );
  };
  const all = Object.entries(queues).sort(([, a], [, b]) => b.held - a.held);
  const aside = all.length > MAX_LISTED && h("span.muted", `${MAX_LISTED} of ${number(all.length)}, held ones first`);
  return all.length > 0 && panel("Queues", { aside }, h("ul.items.bounded", all.slice(0, MAX_LISTED).map(line)));
}

export function agentsPanel({ agents }) {
  const line = ([agent, { status, machine, since, jobs }]) =>
    item(
      agent,
      null,
      name(agent),
      [machine && [name(machine), " · since ", time(since), " · "], pluralize(jobs, "job")],
      badge(status),
    );
  const isConnected = ([, { status }]) => status === "Connected";
  const all = Object.entries(agents).sort((a, b) => isConnected(a) - isConnected(b));
  const aside = h("span.muted", `${number(all.filter(isConnected).length)} of ${number(all.length)} connected`);
  return all.length > 0 && panel("Agents", { aside }, h("ul.items.bounded", all.slice(0, MAX_LISTED).map(line)));
}

export function nodesPanel(nodes) {
  const line = (node) =>
    item(
      node.id,
      null,
      name(node.machine),
      name(node.url),
      badge(node.answers ? (node.leads ? "Leader" : "Standby") : "Away"),
    );
  return nodes.length > 1 && panel("Nodes", {}, h("ul.items", nodes.map(line)));
}
