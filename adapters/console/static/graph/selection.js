// Which part of a graph to draw, so that it stays legible however many definitions there are.

const MOST_NODES = 80;
const MOST_EDGES = 240;
// In a graph too big to draw, one busy node must not use up the picture.
const MOST_NEW_NEIGHBOURS = 12;

/** Connected groups, each `{ nodes, edges }`. A node's `hidden` counts its links that are not drawn. */
export function partOf(graph, focus) {
  const isCrowded = graph.size > MOST_NODES;
  const chosen = new Set();
  const groups = [];
  const degree = (node) => node.next.size + node.previous.size;
  const all = [...graph.values()];
  const starts = graph.has(focus) ? [graph.get(focus)] : [...all.filter(degree), ...all.filter((node) => !degree(node))];
  const passedOver = new Set();
  for (const start of starts) {
    if (chosen.size >= MOST_NODES) break;
    if (passedOver.has(start.id)) continue;
    const ids = reachedFrom(graph, start.id, MOST_NODES - chosen.size, isCrowded ? MOST_NEW_NEIGHBOURS : Infinity);
    for (const id of ids) chosen.add(id);
    for (const id of reachedFrom(graph, start.id, Infinity, Infinity)) passedOver.add(id);
    groups.push(groupOf(graph, ids));
  }
  return groups;
}

function reachedFrom(graph, start, most, mostEach) {
  const reached = new Set([start]);
  for (const id of reached) {
    const { previous, next } = graph.get(id);
    for (const side of [previous, next.keys()]) {
      const room = Math.min(mostEach, most - reached.size);
      for (const neighbour of [...side].filter((each) => !reached.has(each)).slice(0, room)) reached.add(neighbour);
    }
  }
  return reached;
}

function groupOf(graph, ids) {
  const edges = [...ids]
    .flatMap((from) => [...graph.get(from).next].map(([to, conditional]) => ({ from, to, conditional })))
    .filter((edge) => ids.has(edge.to))
    .slice(0, MOST_EDGES);
  const nodes = [...ids].map((id) => {
    const { next, previous, ...node } = graph.get(id);
    return { ...node, hidden: next.size + previous.size - edges.filter(({ from, to }) => from === id || to === id).length };
  });
  return { nodes, edges };
}
