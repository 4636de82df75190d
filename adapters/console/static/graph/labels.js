// Names that fit in a node and can still be told apart.

const MAX_CHARACTERS = 32;
const HEAD_CHARACTERS = 8;
const MIDDLE_CHARACTERS = 22;
const LEAD_CHARACTERS = 6;

/** Cuts a long name, keeping the part where it first differs from the one most like it. */
export function labelFor(name, graph) {
  if (name.length <= MAX_CHARACTERS) return name;
  let shared = 0;
  for (const other of graph.values()) {
    while (other.name !== name && shared < name.length && other.name.startsWith(name.slice(0, shared + 1))) shared++;
  }
  if (shared < MAX_CHARACTERS - LEAD_CHARACTERS) return `${name.slice(0, MAX_CHARACTERS - 1)}…`;
  const start = Math.min(shared - LEAD_CHARACTERS, name.length - MIDDLE_CHARACTERS);
  const end = start + MIDDLE_CHARACTERS;
  return `${name.slice(0, HEAD_CHARACTERS)}…${name.slice(start, end)}${end < name.length ? "…" : ""}`;
}
