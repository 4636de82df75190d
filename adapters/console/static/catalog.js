// The definitions in force, read once for each apply and shared by the views.

import { buildGraph } from "./graph/model.js";
import { store } from "./store.js";

export const KINDS = {
  job: { label: "Job", icon: "job", section: "jobs" },
  workflow: { label: "Workflow", icon: "graph", section: "workflows" },
  event: { label: "Event", icon: "flag", section: "events" },
  schedule: { label: "Schedule", icon: "clock", section: "schedules" },
};

export const KIND_OF_SECTION = new Map(Object.entries(KINDS).map(([kind, { section }]) => [section, kind]));
const idOf = ({ section, name }) => `${KIND_OF_SECTION.get(section)}:${name}`;

let knownLabels = null;
let knownCatalog = null;

/** Each definition's `{ kind, name, project, owner, tags }`. Null for a token with a scope, which may not read them. */
export async function readLabels(read, summary) {
  if (store.me.scope.length) return null;
  const version = summary.definitions_position;
  if (knownLabels?.version !== version) {
    const rows = (await read("labels")).map((each) => ({ kind: KIND_OF_SECTION.get(each.section), tags: [], ...each }));
    knownLabels = { version, rows };
  }
  return knownLabels.rows;
}

/** Null for a token with a scope. */
export async function readCatalog(read, summary) {
  if (store.me.scope.length) return null;
  const version = summary.definitions_position;
  if (knownCatalog?.version !== version) {
    knownCatalog = new Catalog(version, ...(await Promise.all([read("definitions"), readLabels(read, summary)])));
  }
  return knownCatalog;
}

/** The ids, as `kind:name`, of the definitions that have these labels. */
export async function readLabelled(read, labels) {
  return new Set((await read("labels", labels)).map(idOf));
}

class Catalog {
  #definitions;
  #graph;

  constructor(version, definitions, labels) {
    this.version = version;
    this.#definitions = definitions;
    const entries = labels.map((each) => ({ ...each, spec: definitions[each.section]?.[each.name] }));
    /** By `kind:name`, each with its labels and its `spec`. One that an apply removed between the reads is left out. */
    this.entries = new Map(entries.filter((each) => each.spec).map((each) => [idOf(each), each]));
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
