// The diagnosis's finer rules, and its false alarms, on made-up statuses.

import assert from "node:assert/strict";
import { test } from "node:test";
import { diagnose } from "../../../crates/vltava-http/console/diagnosis.js";
import { History } from "../../../crates/vltava-http/console/history.js";
import { Topology } from "../../../crates/vltava-http/console/topology.js";
import { instance, metric, operator, status } from "./support/statuses.js";

/** @import { Instance, Operator } from "../../../crates/vltava-http/console/status.js" */

/** @param {string} kind */
const line = (kind) => [
  operator(0, "source", [], { reads: "in" }),
  operator(1, kind, [0]),
  operator(2, "sink", [1], { writes: "out" }),
];

/**
 * The verdict's title and then the findings', after a status each second.
 *
 * @param {Operator[]} operators
 * @param {(second: number) => Partial<Instance> & { entered: number[], lag?: number }} at
 */
function titles(operators, at, seconds = 30) {
  const history = new History();
  let last = status(operators, []);
  for (let second = 0; second <= seconds; second++) {
    const { entered, lag = 0, metrics = [], ...fields } = at(second);
    const counts = entered.map((count, id) => metric("operator_records_total", count, { id: String(id) }));
    last = status(operators, [
      instance({ ...fields, metrics: [...metrics, ...counts, metric("lag_records", lag, { topic: "in" })] }),
    ]);
    history.add(last, (second + 1) * 1000);
  }
  const { verdict, findings } = diagnose(last, new Topology(last.application, last.topology), history);
  return [verdict, ...findings].map((it) => it.title);
}

test("nothing is concluded from the first few seconds", () => {
  assert.deepEqual(
    titles(line("filter"), (s) => ({ entered: [s, s, 0] }), 3),
    ["Watching for output"],
  );
});

test("a record that has only just entered an aggregation is not missed yet", () => {
  const from = (/** @type {number} */ start) =>
    titles(line("aggregate"), (s) => ({ entered: s < start ? [0, 0, 0] : [1, 1, 0] }));
  assert.deepEqual(from(29), ["No output"]);
  assert.deepEqual(from(20), ["No output", "“aggregate-1” is holding its results"]);
});

test("a filter that once passed records is found when it no longer does", () => {
  assert.deepEqual(
    titles(line("filter"), (s) => ({ entered: [50 + s, 50 + s, 50] })),
    ["No output", "“filter-1” lets nothing through"],
  );
});

test("output that has just ended is not said to be flowing", () => {
  const until = (/** @type {number} */ end) =>
    titles(line("map"), (s) => ({ entered: Array(3).fill(Math.min(s, end)) }));
  assert.deepEqual(until(25), ["Output is flowing"]);
  assert.deepEqual(until(15), ["Output has stopped"]);
});

test("a filter is judged by its own share of a merge", () => {
  const operators = [
    ...line("filter").slice(0, 2),
    operator(2, "source", [], { reads: "other" }),
    operator(3, "map", [2]),
    operator(4, "sink", [1, 3], { writes: "out" }),
  ];
  assert.deepEqual(
    titles(operators, (s) => ({ entered: [s, s, s, s, s] })),
    ["Output is flowing", "“filter-1” lets nothing through"],
  );
  assert.deepEqual(
    titles(operators, (s) => ({ entered: [s, s, s, s, 2 * s] })),
    ["Output is flowing"],
  );
});

test("unmatched records are not output, and their absence is no silence", () => {
  const operators = [...line("join"), operator(3, "unmatched", [1]), operator(4, "sink", [3], { writes: "strays" })];
  assert.deepEqual(
    titles(operators, (s) => ({ entered: [s, s, s, 0, 0] })),
    ["Output is flowing"],
  );
  assert.deepEqual(
    titles(operators, (s) => ({ entered: [s, s, 0, 0, s] })),
    ["No output", "“join-1” matches nothing"],
  );
});

test("a branch that no record takes is named", () => {
  const operators = [
    ...line("split").slice(0, 2),
    operator(2, "branch", [1], { name: "large" }),
    operator(3, "otherwise", [1]),
    operator(4, "sink", [2], { writes: "large" }),
    operator(5, "sink", [3], { writes: "small" }),
  ];
  assert.deepEqual(
    titles(operators, (s) => ({ entered: [s, s, 0, s, 0, s] })),
    ["Some outputs are silent", "No record takes the branch “large”"],
  );
});

test("a lag that jumps once, or wavers, is not growing", () => {
  const lagging = (/** @type {(second: number) => number} */ lag) =>
    titles(line("map"), (s) => ({ entered: [100 * s, 100 * s, 100 * s], lag: lag(s) }));
  for (let jump = 1; jump < 30; jump++)
    assert.deepEqual(
      lagging((s) => (s < jump ? 0 : 9000)),
      ["Output is flowing"],
    );
  assert.deepEqual(
    lagging((s) => 500 * (s % 3)),
    ["Output is flowing"],
  );
  assert.deepEqual(
    lagging((s) => 20 * s),
    ["Output is flowing", "The lag of “in” is growing"],
  );
});

test("a clock in the future is given as the cause of late records", () => {
  const tasks = [{ id: "0_0", role: "active", thread: 1, inputs: ["in-0"], stream_time: 4e12 }];
  assert.deepEqual(
    titles(line("aggregate"), (s) => ({
      entered: [s, s, 0],
      tasks,
      metrics: [metric("dropped_records_total", s, { reason: "late" })],
    })),
    ["No output", "“aggregate-1” drops its records as late", "Stream time is in the future", "Records arrive too late"],
  );
});

test("old drops are brought up only when there is a silence to explain", () => {
  const metrics = [metric("dropped_records_total", 3, { reason: "dead_lettered" })];
  assert.deepEqual(
    titles(line("map"), (s) => ({ entered: [s + 3, s + 3, s], metrics })),
    ["Output is flowing"],
  );
  assert.deepEqual(
    titles(line("map"), () => ({ entered: [3, 3, 0], metrics })),
    ["No output", "“map-1” fails on its records", "No input on “in”", "Records become dead letters"],
  );
});

test("rebalances and notices are reported", () => {
  const fields = { state: "Rebalancing", notices: ["a key is in the wrong partition"] };
  assert.deepEqual(
    titles(line("map"), (s) => ({ ...fields, entered: [s, s, s], metrics: [metric("rebalances_total", s >> 2)] })),
    ["Output is flowing", "The application is rebalancing", "The group keeps rebalancing", "Notice"],
  );
});

const connected = [
  operator(0, "source", [], { reads: "app-log-source-topic" }),
  operator(1, "connector", [0], { name: "log", stores: ["log"] }),
  operator(2, "sink", [1], { writes: "app-lake-sink-topic" }),
  operator(3, "source", [], { reads: "app-lake-sink-topic" }),
  operator(4, "connector", [3], { name: "lake" }),
];

test("a silent or failing connector goes by its own name", () => {
  const entered = [1, 1, 1, 1, 1];
  assert.deepEqual(
    titles(connected, () => ({ entered })),
    ["No output", "No input from “log”"],
  );
  const failures = (/** @type {number} */ s) => [metric("connector_failures_total", s, { connector: "lake" })];
  const failing = titles(connected, (s) => ({ entered, metrics: failures(s) }));
  assert.equal(failing[1], "The connector “lake” is failing");
});

test("a sink connector is an output beside the topics", () => {
  const operators = [...connected, operator(5, "sink", [1], { writes: "out" })];
  assert.equal(titles(operators, (s) => ({ entered: [s, s, 0, 0, 0, s] }))[0], "Some outputs are silent");
});
