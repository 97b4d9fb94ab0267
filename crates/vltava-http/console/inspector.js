// The figures of whatever is selected in the graph.

import { html } from "./dom.js";
import * as format from "./format.js";
import { href } from "./route.js";
import { streamTimes } from "./status.js";
import { lagOf, place } from "./topology.js";
import { card, facts, moment } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Scene } from "./main.js" */
/** @import { Operator } from "./status.js" */

/** @typedef {[string, Child][]} Pairs */

/** Null if the topology has no such place. @param {string} selected @param {Scene} scene */
export function inspector(selected, scene) {
  const { operators, globals } = scene.topology;
  const operator = operators.find((it) => place.operator(it) === selected);
  const topic = [...operators.flatMap((it) => [it.reads, it.writes]), ...globals.map((it) => it.reads)].find(
    (it) => it !== null && place.topic(it) === selected,
  );
  const store = [...operators.flatMap((it) => it.stores), ...globals.map((it) => it.store)].find(
    (it) => place.store(it) === selected,
  );
  /** @type {(name: string, pairs: Pairs) => HTMLElement} */
  const show = (name, pairs) => card(name, html("a", { href: href("overview") }, "Close"), facts("facts", pairs));
  if (operator) return show(operator.name, ofOperator(operator, scene));
  if (topic) return show(topic, ofTopic(topic, scene));
  return store ? show(store, ofStore(store, scene)) : null;
}

/** @param {Operator[]} operators */
function names(operators) {
  return [...new Set(operators.map((it) => it.name))].join(", ");
}

/** A rate, with the count since the start. @param {Scene} scene @param {(tally: import("./history.js").Tally) => number | null} read */
function traffic({ history }, read) {
  const [rates, total] = [history.rates(), read(history.now)];
  return total !== null && `${format.rate(rates && read(rates))} · ${format.count(total)} in all`;
}

/** @param {Operator} operator @param {Scene} scene @returns {Pairs} */
function ofOperator(operator, scene) {
  const { topology, status, history } = scene;
  const joins = [...history.now.by("join_matches_total", "join").keys()];
  const join = joins.find((name) => topology.join(name).includes(operator));
  const times = streamTimes(status, topology.subtopologyOf(operator));
  const labels = { operator: operator.name };
  const isCall = operator.kind.startsWith("call");
  return [
    ["Kind", operator.kind],
    ["In", traffic(scene, (tally) => topology.entered(operator, tally))],
    ["Out", traffic(scene, (tally) => topology.left(operator, tally))],
    ["Matches", join && traffic(scene, (tally) => tally.sum("join_matches_total", { join }))],
    ["Misses", join && traffic(scene, (tally) => tally.sum("join_misses_total", { join }))],
    ["Calls under way", isCall && format.count(history.now.sum("async_calls_in_flight", labels))],
    ["Failed calls", isCall && traffic(scene, (it) => it.sum("async_calls_total", { ...labels, outcome: "failed" }))],
    ["Reads", operator.reads],
    ["Writes", operator.writes],
    ["Stores", operator.stores.join(", ")],
    ["Lowest stream time", times.length > 0 && moment(Math.min(...times))],
  ];
}

/** @param {string} topic @param {Scene} scene @returns {Pairs} */
function ofTopic(topic, scene) {
  const { topology, history } = scene;
  const [readers, writers] = [topology.readers(topic), topology.writers(topic)];
  /** @param {Operator[]} operators */
  const through = (operators) =>
    operators.length > 0 &&
    traffic(scene, (tally) => operators.reduce((sum, it) => sum + (topology.entered(it, tally) ?? 0), 0));
  const worst = [...history.now.by("lag_records", "partition", { topic })].filter(([, lag]) => lag > 0);
  worst.sort(([, a], [, b]) => b - a);
  return [
    ["Kind", topology.isInternal(topic) ? "internal topic" : "topic"],
    ["Written", through(writers)],
    ["Read", through(readers)],
    ["Lag", readers.length > 0 && format.count(lagOf(topic, history.now.by("lag_records", "topic")))],
    .../** @type {Pairs} */ (
      worst.slice(0, 5).map(([partition, lag]) => [`in partition ${partition}`, format.count(lag)])
    ),
  ];
}

/** @param {string} store @param {Scene} scene @returns {Pairs} */
function ofStore(store, { topology, history, stores }) {
  const isExposed = stores.some((it) => it.name === store);
  return [
    ["Kind", "store"],
    ["In memory", format.bytes(history.now.sum("store_memory_bytes", { store }))],
    ["On disk", format.bytes(history.now.sum("store_disk_bytes", { store }))],
    ["Used by", names(topology.operators.filter((it) => it.stores.includes(store)))],
    ["Rows", isExposed ? html("a", { href: href("stores", { store }) }, "Browse") : "not exposed"],
  ];
}
