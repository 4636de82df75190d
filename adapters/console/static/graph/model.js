// The definitions as a graph. A node's id is `kind:name`, and an edge leads from a cause to what it releases.

/** A map from id to `{ id, kind, name, next, previous }`. `next` maps ids to whether the edge is conditional. */
export function buildGraph({ events = {}, jobs = {}, workflows = {}, schedules = {} }) {
  const graph = new Map();
  const sections = { schedule: schedules, workflow: workflows, event: events, job: jobs };
  for (const [kind, section] of Object.entries(sections)) {
    for (const [name, { cron }] of Object.entries(section)) {
      const id = `${kind}:${name}`;
      graph.set(id, { id, kind, name, cron, next: new Map(), previous: new Set() });
    }
  }

  function link(from, to, conditional) {
    if (from === to || !graph.has(from) || !graph.has(to)) return;
    const { next } = graph.get(from);
    next.set(to, Boolean(conditional) && next.get(to) !== false);
    graph.get(to).previous.add(from);
  }

  function linkEvents(id, { wait = [], raise = [] }) {
    for (const each of wait) link(`event:${each.event}`, id, each.when || each.window);
    for (const each of raise) link(id, `event:${each.event}`, each.when || each.window || each.status === "Failed");
  }

  for (const [name, { on_clear = [] }] of Object.entries(events)) {
    for (const command of on_clear) link(`event:${name}`, madeBy(command), true);
  }
  for (const [name, job] of Object.entries(jobs)) {
    const id = `job:${name}`;
    linkEvents(id, job);
    for (const { command } of job.triggers ?? []) link(id, madeBy(command), true);
    for (const { before = [], after = [] } of job.phases ?? []) {
      for (const step of [...before, ...after]) if (step.run_job) link(id, `job:${step.run_job}`);
    }
  }
  for (const [name, workflow] of Object.entries(workflows)) {
    const id = `workflow:${name}`;
    linkEvents(id, workflow);
    for (const command of workflow.on_completion ?? []) link(id, madeBy(command));
    for (const [job, { after = [] }] of Object.entries(workflow.jobs)) {
      if (!after.length) link(id, `job:${job}`);
      for (const each of after) link(`job:${each.job}`, `job:${job}`, each.outcome === "failed");
    }
  }
  for (const [name, { submit, build }] of Object.entries(schedules)) {
    link(`schedule:${name}`, submit ? `job:${submit}` : `workflow:${build}`);
  }
  return graph;
}

function madeBy({ type, event, job, workflow }) {
  return { "event.raise": `event:${event}`, "job.submit": `job:${job}`, "workflow.build": `workflow:${workflow}` }[
    type
  ];
}
