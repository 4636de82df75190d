// A run's jobs as steps. A step is one job, or all the jobs of a fan-out.

import { statusesIn } from "../statuses.js";

// A fan-out shows the status of a job in the first of these groups that has one.
const TELLING_FIRST = ["failed", "late", "running", "waiting"];

/** A map from id to `{ id, kind, name, jobs, isFanOut, next, previous }`, which can be drawn like the definitions. */
export function stepsOf(jobs) {
  const steps = new Map();
  const stepOfJob = new Map();
  for (const job of jobs) {
    const isFanOut = job.item != null;
    const name = job.member ?? job.definition;
    const id = isFanOut ? `each:${name}` : `job:${job.id}`;
    if (!steps.has(id))
      steps.set(id, { id, kind: "job", name, jobs: [], isFanOut, next: new Map(), previous: new Set() });
    steps.get(id).jobs.push(job);
    stepOfJob.set(job.id, steps.get(id));
  }
  for (const job of jobs) {
    const step = stepOfJob.get(job.id);
    for (const after of job.after) {
      const earlier = stepOfJob.get(after.job);
      if (!earlier || earlier === step) continue;
      earlier.next.set(step.id, after.outcome === "failed");
      step.previous.add(earlier.id);
    }
  }
  return steps;
}

/** The step that most needs looking at, if any does. */
export function tellingStep(steps) {
  const firstIn = (group) => [...steps.values()].find((step) => statusesIn(group).includes(statusOfStep(step)));
  return TELLING_FIRST.map(firstIn).find(Boolean);
}

export function statusOfStep({ jobs }) {
  const statuses = new Set(jobs.map((job) => job.status));
  const ranked = [...TELLING_FIRST.flatMap((group) => statusesIn(group)), "FinishedOk"];
  return ranked.find((status) => statuses.has(status)) ?? jobs[0].status;
}
