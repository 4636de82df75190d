// The definitions as a graph. A node's id is `kind:name`, and an edge leads from a cause to what it acts on.
//
// A job that has several settings (two workflows, or a workflow and submits of its own) gets a node for each, named
// `job:name` and `member:["workflow","name"]`. One node would join paths that no run can take.

/**
 * A map from id to `{ id, kind, name, workflow, isShared, next, previous }`. `next` maps ids to whether the edge is
 * conditional.
 */
export function buildGraph(definitions) {
  const { events = {}, jobs = {}, workflows = {}, schedules = {} } = definitions;
  const graph = new Map();
  const add = (node) => graph.set(node.id, { ...node, next: new Map(), previous: new Set() });
  for (const [kind, section] of Object.entries({ schedule: schedules, workflow: workflows, event: events })) {
    for (const [name, { cron }] of Object.entries(section)) add({ id: `${kind}:${name}`, kind, name, cron });
  }
  const jobNodes = nodesByJob(definitions);
  [...jobNodes.values()].flat().forEach(add);
  const memberId = (workflow, job) => jobNodes.get(job)?.find((node) => node.workflow === workflow)?.id;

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

  /** `ownWorkflow` is that of whatever fires the command. */
  function targetsOf(command, ownWorkflow) {
    const [kind] = command.type.split(".");
    if (kind === "workflow") return [`workflow:${command.workflow || ownWorkflow}`];
    if (kind !== "job") return [`${kind}:${command[kind]}`];
    if (isSubmitAlone(command)) return [`job:${command.job}`];
    const member = memberId(command.workflow || ownWorkflow || null, command.job);
    return member ? [member] : (jobNodes.get(command.job) ?? []).map((node) => node.id);
  }

  function linkCommand(id, command, ownWorkflow, conditional) {
    for (const target of targetsOf(command, ownWorkflow)) link(id, target, conditional);
  }

  for (const [name, { on_clear = [] }] of Object.entries(events)) {
    for (const command of on_clear) linkCommand(`event:${name}`, command, null, true);
  }
  for (const { id, name, workflow } of [...jobNodes.values()].flat()) {
    linkEvents(id, jobs[name]);
    for (const { command } of jobs[name].triggers ?? []) linkCommand(id, command, workflow, true);
    for (const child of childrenOf(jobs[name])) link(id, `job:${child}`);
  }
  for (const [name, workflow] of Object.entries(workflows)) {
    const id = `workflow:${name}`;
    linkEvents(id, workflow);
    for (const command of workflow.on_completion ?? []) linkCommand(id, command, name);
    const placeId = (place) => memberId(name, workflow.jobs[place].job ?? place);
    for (const [place, { after = [] }] of Object.entries(workflow.jobs)) {
      if (!after.length) link(id, placeId(place));
      for (const each of after) link(placeId(each.job), placeId(place), each.outcome === "failed");
    }
  }
  for (const [name, { submit, build }] of Object.entries(schedules)) {
    link(`schedule:${name}`, submit ? `job:${submit}` : `workflow:${build}`);
  }
  return graph;
}

/** The id to centre on. A job that is drawn only within its workflows stands for the first of those nodes. */
export function resolveFocus(graph, focus) {
  if (!focus || graph.has(focus)) return focus;
  return [...graph.values()].find((node) => `${node.kind}:${node.name}` === focus)?.id;
}

function nodesByJob(definitions) {
  const { jobs = {}, workflows = {} } = definitions;
  const settings = new Map(Object.keys(jobs).map((name) => [name, []]));
  for (const name of submittedAlone(definitions)) settings.get(name)?.push(undefined);
  for (const [workflow, { jobs: members }] of Object.entries(workflows)) {
    const names = new Set(Object.entries(members).map(([place, member]) => member.job ?? place));
    for (const name of names) settings.get(name)?.push(workflow);
  }
  const nodes = (name, found) =>
    (found.length ? found : [undefined]).map((workflow) => {
      const isShared = workflow != null && found.length > 1;
      const id = isShared ? `member:${JSON.stringify([workflow, name])}` : `job:${name}`;
      return { id, kind: "job", name, workflow, isShared };
    });
  return new Map([...settings].map(([name, found]) => [name, nodes(name, found)]));
}

function submittedAlone({ events = {}, jobs = {}, workflows = {}, schedules = {} }) {
  const commands = [
    ...Object.values(events).flatMap((event) => event.on_clear ?? []),
    ...Object.values(jobs).flatMap((job) => (job.triggers ?? []).map((trigger) => trigger.command)),
    ...Object.values(workflows).flatMap((workflow) => workflow.on_completion ?? []),
  ];
  return new Set([
    ...commands.filter(isSubmitAlone).map((command) => command.job),
    ...Object.values(schedules).map((schedule) => schedule.submit),
    ...Object.values(jobs).flatMap(childrenOf),
    ...Object.keys(jobs).filter((name) => jobs[name].wait?.some((wait) => wait.auto_submit)),
  ]);
}

const isSubmitAlone = (command) => command.type === "job.submit" && command.workflow == null;

function childrenOf({ phases = [] }) {
  return phases.flatMap(({ before = [], after = [] }) => [...before, ...after].flatMap((step) => step.run_job ?? []));
}
