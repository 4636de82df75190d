// Which part of a graph to draw, so that it stays legible however many definitions there are.

import { labelFor } from "./labels.js";

const MAX_NODES = 80;
const MAX_EDGES = 240;
// Of a group too big to draw, only what is near is drawn, and nothing that lies beyond a busy node.
const MAX_STEPS_FROM_FOCUS = 3;
const MAX_NEIGHBOURS = 20;

/**
 * Connected groups, each `{ nodes, edges }`, of the focus and the nodes that `keeps` passes. A node's `hidden` counts
 * its links that are not drawn.
 */
export function subgraphAround(graph, focus, keeps = () => true) {
  const kept = (ids) => [...ids].filter((id) => keeps(graph.get(id)));
  const sidesOf = (id) => [kept(graph.get(id).previous), kept(graph.get(id).next.keys())];
  let room = MAX_NODES;
  const groups = [];
  const degree = (node) => node.next.size + node.previous.size;
  const all = [...graph.values()].filter(keeps);
  const starts = graph.has(focus)
    ? [graph.get(focus)]
    : [...all.filter(degree), ...all.filter((node) => !degree(node))];
  const passedOver = new Set();
  for (const start of starts) {
    if (room <= 0) break;
    if (passedOver.has(start.id)) continue;
    const connected = reachedFrom(start.id, (id) => sidesOf(id).flat());
    const steps = start.id === focus ? MAX_STEPS_FROM_FOCUS : 2 * MAX_STEPS_FROM_FOCUS;
    const nearby = (id, distance) =>
      distance < steps
        ? sidesOf(id).flatMap((side) => (distance && side.length > MAX_NEIGHBOURS ? [] : side.slice(0, MAX_NEIGHBOURS)))
        : [];
    const shown = connected.length > MAX_NODES ? reachedFrom(start.id, nearby) : connected;
    groups.push(groupOf(graph, new Set(shown.slice(0, room))));
    room -= shown.length;
    for (const id of connected) passedOver.add(id);
  }
  return groups;
}

/** Nearest first. */
function reachedFrom(start, neighboursOf) {
  const distances = new Map([[start, 0]]);
  for (const [id, distance] of distances) {
    for (const next of neighboursOf(id, distance)) if (!distances.has(next)) distances.set(next, distance + 1);
  }
  return [...distances.keys()];
}

function groupOf(graph, ids) {
  const edges = [...ids]
    .flatMap((from) => [...graph.get(from).next].map(([to, conditional]) => ({ from, to, conditional })))
    .filter((edge) => ids.has(edge.to))
    .slice(0, MAX_EDGES);
  const nodes = [...ids].map((id) => {
    const { next, previous, ...node } = graph.get(id);
    return {
      ...node,
      label: labelFor(node.name, graph),
      hidden: next.size + previous.size - edges.filter(({ from, to }) => from === id || to === id).length,
    };
  });
  return { nodes, edges };
}
