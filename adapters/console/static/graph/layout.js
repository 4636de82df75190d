// A layered drawing, left to right: turn cycles around, rank the nodes, give long edges a lane in each layer they
// cross, order each layer by its neighbours, and then move nodes level with their neighbours.

export const NODE_WIDTH = 196;
export const NODE_HEIGHT = 62;
const LAYER_GAP = 44;
const NODE_GAP = 16;
const LANE_HEIGHT = 4;
const GROUP_GAP = 44;
const MARGIN = 28;
const SWEEPS = 4;
const MIN_COLUMNS = 5;
const PITCH = NODE_WIDTH + LAYER_GAP;

/** Sets the groups in rows, and gives `{ nodes, edges, width, height }`. */
export function layOut(groups) {
  const arranged = groups.map(arrange).sort((a, b) => b.nodes.length - a.nodes.length);
  const columns = Math.max(MIN_COLUMNS, ...arranged.map((group) => group.layers.length));
  const drawing = { nodes: [], edges: [], width: 0, height: 0 };
  let [column, left, top] = [0, MARGIN, MARGIN];
  for (const { layers, routes, height } of arranged) {
    if (column + layers.length > columns) [column, left, top] = [0, MARGIN, drawing.height - MARGIN + GROUP_GAP];
    for (const slot of layers.flat()) {
      slot.x = left + slot.rank * PITCH;
      slot.y += top;
      if (slot.node) drawing.nodes.push({ ...slot.node, x: slot.x, y: slot.y - NODE_HEIGHT / 2 });
    }
    drawing.edges.push(...routes.map(traced));
    column += layers.length;
    left += layers.length * PITCH;
    drawing.width = Math.max(drawing.width, left - LAYER_GAP + MARGIN);
    if (routes.length) left += GROUP_GAP;
    drawing.height = Math.max(drawing.height, top + height + MARGIN);
  }
  return drawing;
}

function arrange({ nodes, edges }) {
  const slots = new Map(nodes.map((node) => [node.id, { node, rank: 0, size: NODE_HEIGHT, left: [], right: [] }]));
  const order = causesFirst(nodes, edges);
  const routes = edges.map((edge) => {
    const isBackward = order.indexOf(edge.from) > order.indexOf(edge.to);
    const ends = [slots.get(edge.from), slots.get(edge.to)];
    return { edge, isBackward, stops: isBackward ? ends.reverse() : ends };
  });
  const ordered = order.map((id) => slots.get(id));
  assignRanks(ordered, routes);

  const layers = [];
  for (const slot of ordered) (layers[slot.rank] ??= []).push(slot);
  const lanes = new Map();
  for (const { edge, isBackward, stops } of routes) {
    while (stops.at(-2).rank + 1 < stops.at(-1).rank) {
      // Edges of one kind that leave one node travel together.
      const rank = stops.at(-2).rank + 1;
      const key = `${rank} ${isBackward} ${edge.conditional} ${stops[0].node.id}`;
      if (!lanes.has(key)) {
        lanes.set(key, { rank, size: LANE_HEIGHT, left: [], right: [] });
        layers[rank].push(lanes.get(key));
      }
      stops.splice(-1, 0, lanes.get(key));
    }
    stops.slice(1).forEach((stop, index) => {
      stop.left.push(stops[index]);
      stops[index].right.push(stop);
    });
  }
  return { nodes, layers, routes, height: place(layers) };
}

// Reversed depth-first order, in which only the edges that close a cycle point backwards.
function causesFirst(nodes, edges) {
  const [seen, finished] = [new Set(), []];
  function visit(id) {
    if (seen.has(id)) return;
    seen.add(id);
    for (const edge of edges.toReversed()) if (edge.from === id) visit(edge.to);
    finished.push(id);
  }
  const sources = nodes.filter(({ id }) => !edges.some((edge) => edge.to === id));
  for (const { id } of [...sources.reverse(), ...nodes]) visit(id);
  return finished.reverse();
}

function assignRanks(ordered, routes) {
  const after = (slot) => routes.filter(({ stops }) => stops[0] === slot).map(({ stops }) => stops[1]);
  for (const slot of ordered) for (const next of after(slot)) next.rank = Math.max(next.rank, slot.rank + 1);
  // A node with no cause stands just before what it leads to.
  for (const slot of ordered) {
    if (slot.rank === 0 && after(slot).length) slot.rank = Math.min(...after(slot).map((next) => next.rank)) - 1;
  }
}

/** Gives each slot the `y` of its middle, and returns the height of them all. */
function place(layers) {
  for (const layer of layers) stack(layer, () => 0);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const layer of layers.toReversed()) level(layer, "right");
    for (const layer of layers) level(layer, "left");
  }
  const slots = layers.flat();
  const top = Math.min(...slots.map((slot) => slot.y - slot.size / 2));
  for (const slot of slots) slot.y = Math.round(slot.y - top);
  return Math.max(...slots.map((slot) => slot.y + slot.size / 2));
}

function level(layer, side) {
  const mean = (slots) => slots.reduce((sum, slot) => sum + slot.y, 0) / slots.length;
  const wishes = new Map(layer.map((slot) => [slot, slot[side].length ? mean(slot[side]) : slot.y]));
  layer.sort((a, b) => wishes.get(a) - wishes.get(b));
  stack(layer, (slot) => wishes.get(slot));
}

// Puts each slot as near its wish as the others allow: those that would overlap move together, as a block.
function stack(layer, wishOf) {
  const blocks = [];
  let offset = 0;
  for (const slot of layer) {
    slot.offset = offset + slot.size / 2;
    offset += slot.size + NODE_GAP;
    let block = { slots: [slot], sum: wishOf(slot) - slot.offset };
    while (blocks.length && blocks.at(-1).sum / blocks.at(-1).slots.length > block.sum / block.slots.length) {
      const above = blocks.pop();
      block = { slots: [...above.slots, ...block.slots], sum: above.sum + block.sum };
    }
    blocks.push(block);
  }
  for (const { slots, sum } of blocks) for (const slot of slots) slot.y = sum / slots.length + slot.offset;
}

function traced({ edge, isBackward, stops }) {
  // An edge that points backwards runs a little lower, so that it doesn't hide the one it answers.
  const y = (stop) => stop.y + (isBackward && stop.node ? NODE_HEIGHT / 4 : 0);
  const [first, last] = [stops[0], stops.at(-1)];
  const curves = stops.slice(1).map((stop, index) => {
    const middle = stop.x - LAYER_GAP / 2;
    return `C${middle} ${y(stops[index])} ${middle - 4} ${y(stop)} ${stop.x - 4} ${y(stop)}h${stop.node ? 4 : NODE_WIDTH + 4}`;
  });
  const head = isBackward ? `M${first.x + NODE_WIDTH} ${y(first)}l7 -4v8z` : `M${last.x} ${y(last)}l-7 -4v8z`;
  return { ...edge, line: `M${first.x + NODE_WIDTH} ${y(first)}${curves.join("")}`, head };
}
