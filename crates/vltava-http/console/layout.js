// Places an acyclic graph in layers from top to bottom, with few crossings and straight edges where it can.

export const NODE = { width: 172, height: 42 };
const GAP = { x: 16, y: 20 };
/** The room for an edge that passes through a layer. */
const LANE = 6;
const SWEEPS = 12;

/**
 * A node, or a point where an edge passes a layer.
 *
 * @typedef {{ layer: number, x: number, width: number, weight: number, above: Slot[], below: Slot[] }} Slot
 * @typedef {{ x: number, y: number }} Point
 */

/** The nodes in an order in which each edge leads forward. @template N @param {N[]} nodes @param {(node: N) => N[]} parents */
export function inOrder(nodes, parents) {
  /** @type {Set<N>} */
  const ordered = new Set();
  const visit = (/** @type {N} */ node) => {
    if (ordered.has(node)) return;
    parents(node).forEach(visit);
    ordered.add(node);
  };
  nodes.forEach(visit);
  return [...ordered];
}

/**
 * @template N
 * @template {{ from: N, to: N }} E
 * @param {N[]} nodes @param {E[]} edges
 * @param {(node: N) => boolean} yields Whether a node steps aside, so that the others can be in line.
 * @returns The top left corner of each node, and the points of each edge: it curves between the first two, runs straight
 *   to the third, curves to the fourth, and so on.
 */
export function layout(nodes, edges, yields) {
  const depths = layersOf(nodes, edges);
  /** @type {(layer: number, width: number, weight?: number) => Slot} */
  const slot = (layer, width, weight = 1) => ({ layer, x: 0, width, weight, above: [], below: [] });
  const slots = new Map(nodes.map((node) => [node, slot(depths.get(node) ?? 0, NODE.width, yields(node) ? 0.001 : 1)]));
  const chains = edges.flatMap((edge) => {
    const [from, to] = [slots.get(edge.from), slots.get(edge.to)];
    if (!from || !to) return [];
    const lanes = Array.from({ length: to.layer - from.layer - 1 }, (_, index) => slot(from.layer + index + 1, LANE));
    [from, ...lanes, to].reduce((upper, lower) => {
      upper.below.push(lower);
      lower.above.push(upper);
      return lower;
    });
    return [{ edge, from, lanes, to }];
  });

  const layers = untangle(firstOrder([...slots.values()]));
  straighten(layers);
  const all = layers.flat();
  const left = Math.min(...all.map((it) => it.x - it.width / 2));
  all.forEach((it) => (it.x = Math.round(it.x - left)));

  // Edges that go far sideways get more height to do it in.
  let height = 0;
  const tops = layers.map((layer, index) => {
    const reach = Math.max(0, ...layer.flatMap((it) => it.above.map((upper) => Math.abs(upper.x - it.x))));
    const top = index === 0 ? 0 : height + GAP.y + Math.min(40, Math.round(reach / 12));
    height = top + NODE.height;
    return top;
  });
  const top = (/** @type {Slot} */ it) => ({ x: it.x, y: tops[it.layer] ?? 0 });
  const bottom = (/** @type {Slot} */ it) => ({ x: it.x, y: top(it).y + NODE.height });
  return {
    width: Math.max(...all.map((it) => it.x + it.width / 2)),
    height,
    nodes: [...slots].map(([node, it]) => ({ node, x: it.x - NODE.width / 2, y: top(it).y })),
    edges: chains.map(({ edge, from, lanes, to }) => ({
      edge,
      points: [bottom(from), ...lanes.flatMap((it) => [top(it), bottom(it)]), top(to)],
    })),
  };
}

/** @template N @param {N[]} nodes @param {{ from: N, to: N }[]} edges */
function layersOf(nodes, edges) {
  const parents = (/** @type {N} */ node) => edges.filter((it) => it.to === node).map((it) => it.from);
  /** @type {Map<N, number>} */
  const layers = new Map();
  const layer = (/** @type {N} */ node) => layers.get(node) ?? 0;
  const ordered = inOrder(nodes, parents);
  for (const node of ordered) layers.set(node, Math.max(-1, ...parents(node).map(layer)) + 1);
  // A short line that joins a long one moves down to meet it.
  for (const node of ordered.reverse()) {
    const children = edges.filter((it) => it.from === node).map((it) => layer(it.to));
    if (children.length > 0) layers.set(node, Math.min(...children) - 1);
  }
  return layers;
}

/** The layers, in the order of a walk in depth, in which a tree has no crossing. @param {Slot[]} slots */
function firstOrder(slots) {
  /** @type {Slot[][]} */
  const layers = [];
  const roots = slots.filter((it) => it.above.length === 0);
  /** @type {Set<Slot>} */
  const seen = new Set();
  const visit = (/** @type {Slot} */ slot) => {
    if (seen.has(slot)) return;
    seen.add(slot);
    (layers[slot.layer] ??= []).push(slot);
    slot.below.forEach(visit);
  };
  roots.forEach(visit);
  return Array.from(layers, (layer) => layer ?? []);
}

/** @param {Slot[]} layer */
function number(layer) {
  layer.forEach((slot, index) => (slot.x = index));
}

/** @param {Slot[]} slots */
function centre(slots) {
  return slots.reduce((sum, it) => sum + it.x * it.weight, 0) / slots.reduce((sum, it) => sum + it.weight, 0);
}

/** @param {Slot[][]} layers */
function crossings(layers) {
  let count = 0;
  for (const layer of layers) {
    const lines = layer.flatMap((upper) => upper.below.map((lower) => ({ from: upper.x, to: lower.x })));
    for (const a of lines) count += lines.filter((b) => a.from < b.from && a.to > b.to).length;
  }
  return count;
}

/** Sorts each layer by where its neighbours are, down and up in turn, and keeps the best. @param {Slot[][]} layers */
function untangle(layers) {
  layers.forEach(number);
  let best = { layers: layers.map((layer) => [...layer]), count: crossings(layers) };
  for (let sweep = 0; sweep < SWEEPS && best.count > 0; sweep++) {
    const side = sweep % 2 === 0 ? "above" : "below";
    for (const layer of side === "above" ? layers : layers.toReversed()) {
      // A slot with no neighbour on that side stays where it is.
      const movers = layer.filter((it) => it[side].length > 0).sort((a, b) => centre(a[side]) - centre(b[side]));
      layer.forEach((it, index) => (layer[index] = (it[side].length > 0 && movers.shift()) || it));
      number(layer);
    }
    const count = crossings(layers);
    if (count < best.count) best = { layers: layers.map((layer) => [...layer]), count };
  }
  return best.layers;
}

/** Moves each slot towards its neighbours, up and down in turn. @param {Slot[][]} layers */
function straighten(layers) {
  layers.forEach((layer) => pack(layer, () => 0));
  for (let sweep = 1; sweep <= SWEEPS; sweep++) {
    const side = sweep % 2 === 0 ? "above" : "below";
    for (const layer of side === "above" ? layers : layers.toReversed()) {
      pack(layer, (it) => (it[side].length > 0 ? centre(it[side]) : it.x));
    }
  }
}

/**
 * Puts a layer's slots as near to where they want to be as their order and widths allow. Slots that would overlap
 * become one block, at the mean of their wishes.
 *
 * @param {Slot[]} layer @param {(slot: Slot) => number} wish
 */
function pack(layer, wish) {
  /** @type {{ members: { slot: Slot, offset: number }[], sum: number, weight: number }[]} */
  const blocks = [];
  const shift = (/** @type {(typeof blocks)[0]} */ block) => block.sum / block.weight;
  let end = 0;
  for (const slot of layer) {
    const offset = end + slot.width / 2;
    end += slot.width + GAP.x;
    let block = { members: [{ slot, offset }], sum: (wish(slot) - offset) * slot.weight, weight: slot.weight };
    for (let last = blocks.at(-1); last && shift(last) > shift(block); last = blocks.at(-1)) {
      blocks.pop();
      block = {
        members: [...last.members, ...block.members],
        sum: last.sum + block.sum,
        weight: last.weight + block.weight,
      };
    }
    blocks.push(block);
  }
  for (const block of blocks) block.members.forEach(({ slot, offset }) => (slot.x = shift(block) + offset));
}
