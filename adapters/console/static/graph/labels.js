// Names that fit in a node and can still be told apart.

const LINE_CHARACTERS = 17;
const LEAD_CHARACTERS = 6;
const SEPARATOR = /[./_ -]/;

/** Puts a long name on two lines. If it must be cut, the second keeps where it first differs from the most alike. */
export function labelFor(name, graph) {
  if (name.length <= LINE_CHARACTERS) return name;
  const headEnd =
    wordStart(name, LINE_CHARACTERS, Math.min(name.length - LINE_CHARACTERS, LEAD_CHARACTERS)) ?? LINE_CHARACTERS;
  const shared = sharedLength(name, graph);
  const isNearHead = name.length - headEnd <= LINE_CHARACTERS || shared < headEnd + LINE_CHARACTERS - LEAD_CHARACTERS;
  const start = isNearHead
    ? headEnd
    : (wordStart(name, shared, shared - 2 * LEAD_CHARACTERS) ?? shared - LEAD_CHARACTERS);
  const rest = name.slice(start);
  const tail = rest.length > LINE_CHARACTERS ? `${rest.slice(0, LINE_CHARACTERS - 1)}…` : rest;
  const head = name.slice(0, headEnd);
  return `${start > headEnd ? head.replace(/\.?$/, "…") : head}\n${tail}`;
}

/** How many characters a name starts with in common with the one most like it. */
function sharedLength(name, graph) {
  let shared = 0;
  for (const other of graph.values()) {
    while (other.name !== name && shared < name.length && other.name.startsWith(name.slice(0, shared + 1))) shared++;
  }
  return shared;
}

/** The last place from `earliest` to `latest` where a word starts, if there is one. */
function wordStart(name, latest, earliest) {
  for (let place = latest; place >= earliest; place--) {
    if (place < name.length && SEPARATOR.test(name[place - 1])) return place;
  }
}
