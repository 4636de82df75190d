// The job, run or event whose status a node shows. Trouble outranks whatever has happened since.

import { statusesIn } from "../statuses.js";

const NAMES_PER_REQUEST = 20;

/** A map from a node's id to what it shows. */
export async function readStanding(read, summary, nodes) {
  const ofKind = (kind) => nodes.filter((node) => node.kind === kind);
  const troubled = [...statusesIn("failed", summary), ...statusesIn("late", summary)];
  const unshared = ofKind("job").filter((node) => !node.isShared);
  const shared = ofKind("job").filter((node) => node.isShared);
  const workflows = new Set([...ofKind("workflow").map((node) => node.name), ...shared.map((node) => node.workflow)]);

  const [events, runs, newest, inTrouble] = await Promise.all([
    ofKind("event").length ? read("events") : [],
    Promise.all([...workflows].map((workflow) => tellingRun(read, summary, workflow))),
    latestJobs(read, unshared),
    latestJobs(read, unshared, troubled),
  ]);
  const standing = new Map([
    ...events.map((event) => [`event:${event.name}`, event]),
    ...runs.filter(Boolean).map((run) => [`workflow:${run.workflow}`, run]),
    ...[...newest, ...inTrouble].map((job) => [`job:${job.definition}`, job]),
  ]);
  for (const { id, name, workflow } of shared) {
    const run = standing.get(`workflow:${workflow}`)?.id;
    if (run) standing.set(id, (await read("jobs", { run, definition: name, newest: true, limit: 1 }))[0]);
  }
  return standing;
}

async function tellingRun(read, summary, workflow) {
  const failed = summary.runs.find((run) => run.workflow === workflow && run.failed > 0);
  return failed ?? (await read("runs", { workflow, newest: true, limit: 1 }))[0];
}

async function latestJobs(read, nodes, status) {
  const jobs = [];
  for (let start = 0; start < nodes.length; start += NAMES_PER_REQUEST) {
    const definition = nodes.slice(start, start + NAMES_PER_REQUEST).map((node) => node.name);
    jobs.push(...(await read("latest-jobs", { definition, status })));
  }
  return jobs;
}
