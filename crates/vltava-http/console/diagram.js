// What the graph shows: a part for each subtopology, with its operators, topics and stores.
//
// A topic appears in each part that reads or writes it. So no part has a cycle, and a long topology is several short ones.

import { inOrder } from "./layout.js";
import { place } from "./topology.js";

/** @import { Operator } from "./status.js" */
/** @import { Topology } from "./topology.js" */

/**
 * @typedef {object} Box
 * @property {"operator" | "topic" | "store"} shape
 * @property {string} place
 * @property {string} name
 * @property {string} [label] A shorter name.
 * @property {string} caption
 * @property {Operator[]} operators Those whose records are its rate.
 * @property {boolean} [isRead] For a topic, whether this is its reading end.
 *
 * @typedef {{ from: Box, to: Box, carries: boolean }} Link `carries` is false between a store and what uses it.
 * @typedef {{ title: string, boxes: Box[], links: Link[] }} Part
 */

/** @param {Topology} topology @returns {Part[]} */
export function diagram(topology) {
  const parts = topology.subtopologies.map((operators, index) => subtopology(topology, operators, index));
  return topology.globals.length > 0 ? [...parts, globals(topology)] : parts;
}

/** @param {string} name @returns {Box} */
function storeBox(name) {
  return { shape: "store", place: place.store(name), name, caption: "store", operators: [] };
}

/** @param {Topology} topology @param {string} name @param {boolean} isRead @returns {Box} */
function topicBox(topology, name, isRead) {
  const others = (isRead ? topology.writers(name) : topology.readers(name)).map((it) => topology.subtopologyOf(it));
  const caption = others.length > 0 ? `${isRead ? "from" : "to"} ${[...new Set(others)].join(", ")}` : "topic";
  const label = topology.isInternal(name) ? name.slice(topology.application.length + 1) : name;
  return { shape: "topic", place: place.topic(name), name, label, caption, operators: [], isRead };
}

/** @param {Topology} topology @param {Operator[]} operators @param {number} index @returns {Part} */
function subtopology(topology, operators, index) {
  /** @type {Map<string, Box>} */
  const boxes = new Map();
  /** @type {Link[]} */
  const links = [];
  /** @type {(key: string, box: Box) => Box} */
  const once = (key, box) => boxes.get(key) ?? (boxes.set(key, box) && box);

  for (const operator of inOrder(operators, (it) => topology.parents(it))) {
    const { name, kind, reads, writes, stores } = operator;
    const key = place.operator(operator);
    const source = reads === null ? null : once(`read:${reads}`, topicBox(topology, reads, true));
    const box = once(key, { shape: "operator", place: key, name, caption: kind, operators: [operator] });
    const sink = writes === null ? null : once(`written:${writes}`, topicBox(topology, writes, false));
    for (const from of [source, ...topology.parents(operator).map((it) => boxes.get(place.operator(it)))]) {
      if (from) links.push({ from, to: box, carries: true });
    }
    if (sink) links.push({ from: box, to: sink, carries: true });
    for (const topic of [source, sink]) topic?.operators.push(operator);
    // A store hangs below the first operator that uses it, which as a rule fills it, and above those that read it.
    for (const store of new Set(stores)) {
      const known = boxes.get(place.store(store));
      const ends = known ? { from: known, to: box } : { from: box, to: once(place.store(store), storeBox(store)) };
      links.push({ ...ends, carries: false });
    }
  }
  return { title: `Subtopology ${index}`, boxes: [...boxes.values()], links };
}

/** @param {Topology} topology @returns {Part} */
function globals(topology) {
  const links = topology.globals.map(({ store, reads }) => ({
    from: topicBox(topology, reads, true),
    to: storeBox(store),
    carries: false,
  }));
  return { title: "Global tables", boxes: links.flatMap(({ from, to }) => [from, to]), links };
}
