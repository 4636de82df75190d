// The definitions in force, read once for each apply and shared by the views.

import { buildGraph } from "./graph/model.js";
import { store } from "./store.js";

export const KINDS = {
  job: { label: "Job", icon: "job", section: "jobs" },
  workflow: { label: "Workflow", icon: "graph", section: "workflows" },
  event: { label: "Event", icon: "flag", section: "events" },
  schedule: { label: "Schedule", icon: "clock", section: "schedules" },
};

const DEFAULT_PROJECT = "default";

let known = null;

/** Null for a token with a scope, which may not read the definitions. */
export async function readCatalog(read, summary) {
  if (store.me.scope.length) return null;
  const version = summary.definitions_position;
  if (known?.version !== version)
    known = new Catalog(version, ...(await Promise.all([read("definitions"), readProjects(read)])));
  return known;
}

/** Pairs of a name and its definitions, for each project but the default one. */
async function readProjects(read) {
  const names = (await read("projects")).map((each) => each.name).filter((each) => each !== DEFAULT_PROJECT);
  return Promise.all(names.map(async (project) => [project, await read("definitions", { project })]));
}

class Catalog {
  #definitions;
  #graph;

  constructor(version, definitions, projects) {
    this.version = version;
    this.#definitions = definitions;
    /** By `kind:name`, each `{ kind, name, spec, owner, tags, project }`. */
    this.entries = entriesOf(definitions);
    inheritLabels(this.entries, definitions);
    this.hasProjects = projects.length > 0;
    for (const [project, own] of projects) {
      for (const id of entriesOf(own).keys()) if (this.entries.has(id)) this.entries.get(id).project = project;
    }
  }

  get graph() {
    return (this.#graph ??= buildGraph(this.#definitions));
  }

  find(kind, name) {
    return this.entries.get(`${kind}:${name}`);
  }

  ofKind(kind) {
    return [...this.entries.values()].filter((each) => each.kind === kind);
  }
}

function entriesOf(definitions) {
  const entries = new Map();
  for (const [kind, { section }] of Object.entries(KINDS)) {
    for (const [name, spec] of Object.entries(definitions[section] ?? {})) {
      entries.set(`${kind}:${name}`, {
        kind,
        name,
        spec,
        owner: spec.owner,
        tags: spec.tags ?? [],
        project: DEFAULT_PROJECT,
      });
    }
  }
  return entries;
}

// A job also has its workflows' tags and, unless it names an owner, theirs.
function inheritLabels(entries, definitions) {
  for (const { jobs, owner, tags = [] } of Object.values(definitions.workflows ?? {})) {
    for (const [place, member] of Object.entries(jobs)) {
      const job = entries.get(`job:${member.job ?? place}`);
      job.owner ||= owner;
      job.tags = [...new Set([...job.tags, ...tags])];
    }
  }
}
