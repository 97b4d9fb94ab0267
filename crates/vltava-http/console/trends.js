// The lines of the charts, and the figures beside the verdict.

import { RATE_MS, Tally } from "./history.js";
import { isSinkConnector } from "./topology.js";

/** @import { Line } from "./chart.js" */
/** @import { History, Step } from "./history.js" */
/** @import { Topology } from "./topology.js" */

const MOST_LINES = 4;

/** The records read from other programs' topics. @param {Topology} topology @param {Tally} tally */
export function read(topology, tally) {
  return topology.inputs.reduce((sum, it) => sum + (topology.entered(it, tally) ?? 0), 0);
}

/** The records written to connectors, and to topics other than internal ones. @param {Topology} topology @param {Tally} tally */
export function written(topology, tally) {
  const sinks = topology.operators.filter((it) =>
    it.writes === null ? isSinkConnector(it) : !topology.isInternal(it.writes),
  );
  return sinks.reduce((sum, it) => sum + (topology.entered(it, tally) ?? 0), 0);
}

/** A step never changes, so it is summed once. @type {WeakMap<Step, { read: number, written: number }>} */
const sums = new WeakMap();

/** @param {Topology} topology @param {Step} step */
function sumsOf(topology, step) {
  let known = sums.get(step);
  if (!known) {
    const tally = new Tally(step.gains);
    sums.set(step, (known = { read: read(topology, tally), written: written(topology, tally) }));
  }
  return known;
}

/** @param {Topology} topology @param {History} history @returns {Line[]} */
export function throughput(topology, { steps }) {
  /** @param {"read" | "written"} side */
  const readings = (side) =>
    steps.map(({ from, to }) => {
      const near = steps.filter((it) => it.to <= to && it.to > to - RATE_MS);
      const records = near.reduce((sum, it) => sum + sumsOf(topology, it)[side], 0);
      return { from, to, value: (records * 1000) / near.reduce((sum, it) => sum + it.to - it.from, 0) };
    });
  return [
    { name: "Read", readings: readings("read") },
    { name: "Written", readings: readings("written") },
  ];
}

/** A line for each of the topics that have lagged most, and one for the rest. @param {History} history @returns {Line[]} */
export function lag({ steps }) {
  /** @type {Map<string, number>} */
  const peaks = new Map();
  for (const { lags } of steps) lags.forEach((lag, topic) => peaks.set(topic, Math.max(lag, peaks.get(topic) ?? 0)));
  const topics = [...peaks].sort(([, a], [, b]) => b - a).map(([topic]) => topic);
  const rest = topics.length > MOST_LINES ? topics.splice(MOST_LINES - 1) : [];
  /** @type {(name: string, topics: string[]) => Line} */
  const line = (name, topics) => ({
    name,
    readings: steps
      .filter(({ lags }) => topics.some((topic) => lags.has(topic)))
      .map(({ from, to, lags }) => ({ from, to, value: topics.reduce((sum, it) => sum + (lags.get(it) ?? 0), 0) })),
  });
  const lines = topics.sort().map((topic) => line(topic, [topic]));
  return rest.length > 0 ? [...lines, line(`${rest.length} other topics`, rest)] : lines;
}
