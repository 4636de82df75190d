// The overview's panels for open runs, schedules, queues, agents and nodes.

import { h } from "../dom.js";
import { number, pluralize } from "../format.js";
import { href } from "../route.js";
import { runStatus } from "../statuses.js";
import { store } from "../store.js";
import { commandButton } from "./command.js";
import { pagedList } from "./lists.js";
import { ago, badge, empty, item, meter, name, noneDefined, panel, time } from "./parts.js";
import { scheduleActions } from "./schedule-actions.js";

/** How far a run has come. A job that failed has not brought it any further. */
export function runProgress({ status, jobs, unfinished, failed }) {
  const done = jobs - unfinished - failed;
  const failures = failed ? `, ${number(failed)} failed` : "";
  // The jobs that were cancelled with a run have finished, but are not done.
  if (status === "Cancelled") return { done: 0, text: pluralize(jobs, "job") + failures };
  return { done, text: `${number(done)} of ${pluralize(jobs, "job")} done${failures}` };
}

export function runsPanel({ runs, run_count }) {
  const line = (run) => {
    const { done, text } = runProgress(run);
    return item(
      run.id,
      null,
      [
        h("a.name", { href: href(`runs/${run.id}`) }, name(run.workflow)),
        badge(runStatus(run)),
        run.at_risk && badge("AtRisk"),
      ],
      `${run.date} · ${text}`,
      meter(done, run.jobs, text),
    );
  };
  const list = pagedList("runs", runs, line, { total: run_count });
  return run_count > 0 && panel("Open runs", { count: number(run_count) }, list);
}

const heldBadge = (until) => [badge("Held"), until && h("span.muted", "until ", time(until))];
export const scheduleBadge = ({ held, held_until, suspended }) =>
  suspended ? badge("Suspended") : held && heldBadge(held_until);
export const nextTime = ({ next }) => (next ? [time(next), " · ", ago(next)] : "No time ahead");

/** Pairs of a name and a schedule. Those that are held or suspended come before all. */
export function soonestFirst(schedules) {
  const stopped = ([, { held, suspended }]) => Number(held || suspended);
  const due = ([, { next }]) => (next ? Date.parse(next) : Number.MAX_VALUE);
  return Object.entries(schedules).sort((a, b) => stopped(b) - stopped(a) || due(a) - due(b));
}

export function schedulesPanel({ schedules, schedule_count }) {
  const line = ([schedule, standing]) =>
    item(
      schedule,
      null,
      [name(schedule), scheduleBadge(standing)],
      nextTime(standing),
      scheduleActions(schedule, standing),
    );
  const all = soonestFirst(schedules);
  if (!all.length)
    return panel(
      "Next scheduled",
      {},
      store.summary.schedule_count ? empty("No schedule matches.") : noneDefined("schedule"),
    );
  const list = pagedList("schedules", all, line, { total: schedule_count });
  return panel("Next scheduled", { count: number(schedule_count) }, list);
}

export function queuesPanel({ queues }) {
  const line = ([queue, { limit, active, queued, held, held_until }]) => {
    const [label, type] = held ? ["Release", "queue.release"] : ["Hold", "queue.hold"];
    const used = `${number(active)} of ${number(limit)} in use`;
    return item(
      queue,
      null,
      [name(queue), held && heldBadge(held_until)],
      `${used}${queued ? ` · ${number(queued)} queued` : ""}`,
      meter(active, limit, used),
      commandButton(label, `queue ${queue}`, { type, queue }),
    );
  };
  const all = Object.entries(queues).sort(([, a], [, b]) => b.held - a.held);
  return all.length > 0 && panel("Queues", { count: number(all.length) }, pagedList("queues", all, line));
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
  return all.length > 0 && panel("Agents", { aside }, pagedList("agents", all, line));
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
