// The console's arithmetic, without a browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { parse, stringify } from "../../../crates/vltava-http/console/exact.js";
import * as format from "../../../crates/vltava-http/console/format.js";
import { History, KEPT_MS } from "../../../crates/vltava-http/console/history.js";
import { layout, NODE } from "../../../crates/vltava-http/console/layout.js";
import { instance, metric, status } from "./support/statuses.js";

/** @param {Record<string, number>} counts A counter's value in each instance. */
function counting(counts) {
  const instances = Object.entries(counts).map(([server, count]) =>
    instance({ server, metrics: [metric("x_total", count)] }),
  );
  return status([], instances);
}

test("JSON keeps its digits, its order and its strings", () => {
  const json = String.raw`{"b": [18446744073709551615, -0.10, 1e400], "2": "n1 \" 3 \\", "1": null, "__proto__": {"": true}}`;
  assert.equal(stringify(parse(json)), json);
});

test("rates are summed over instances", () => {
  const history = new History();
  history.add(counting({ a: 100, b: 5000 }), 1000);
  assert.equal(history.rates(), null);
  history.add(counting({ a: 120, b: 5060 }), 3000);
  assert.equal(history.rates()?.sum("x_total"), 40);
});

test("an instance that restarts, joins or comes back makes no spike and no dip", () => {
  const history = new History();
  /** @type {Record<string, number>[]} */
  const counts = [{ a: 900 }, { a: 10, b: 7000 }, { a: 20 }, { a: 30, b: 9000 }];
  counts.forEach((it, index) => history.add(counting(it), 1000 * (index + 1)));
  assert.equal(history.rates()?.sum("x_total"), 10);
});

test("the history is bounded, and no rate spans a gap", () => {
  const history = new History();
  for (let second = 1; second <= 1000; second++) history.add(counting({ a: second }), second * 1000);
  assert.equal(history.steps.length, KEPT_MS / 1000 + 1);
  history.interrupt();
  history.add(counting({ a: 5000 }), 1_002_000);
  assert.equal(history.rates(), null);
});

test("rounding never turns some into none or all", () => {
  assert.deepEqual([0, 0.001, 0.999, 1].map(format.percent), ["0%", "<1%", "99%", "100%"]);
  assert.deepEqual([0, 0.01, 2.54, 12_345].map(format.rate), ["0/s", "<0.1/s", "2.5/s", "12.3K/s"]);
  assert.deepEqual([999.7, 59_700, 3_660_000].map(format.duration), ["1 s", "1 min", "1 h 1 min"]);
  assert.equal(format.time(2 ** 53), "9007199254740992");
});

test("in any acyclic graph, edges lead down and nothing runs into a node", () => {
  let seed = 1;
  const random = (/** @type {number} */ below) => (seed = (seed * 48_271) % 2_147_483_647) % below;
  for (let size = 1; size <= 80; size++) {
    const nodes = Array.from({ length: size }, (_, index) => index);
    const edges = nodes.slice(1).flatMap((to) => Array.from({ length: random(3) }, () => ({ from: random(to), to })));
    const drawn = layout(nodes, edges, (node) => node % 5 === 0);
    /** @type {(x: number, y: number, margin: number) => number} */
    const nodesAt = (x, y, margin) =>
      drawn.nodes.filter((it) => it.y === y && Math.abs(it.x + NODE.width / 2 - x) < NODE.width / 2 + margin).length;
    for (const { x, y } of drawn.nodes) {
      assert.ok(x >= 0 && x + NODE.width <= drawn.width && y + NODE.height <= drawn.height);
      assert.equal(nodesAt(x + NODE.width / 2, y, NODE.width / 2), 1);
    }
    assert.equal(drawn.edges.length, edges.length);
    for (const { points } of drawn.edges) {
      assert.ok(points.every(({ y }, index) => y > (points[index - 1]?.y ?? 0)));
      assert.ok(points.slice(1, -1).every(({ x, y }) => nodesAt(x, y, 4) === 0));
    }
  }
});
