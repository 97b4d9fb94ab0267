// Made-up statuses, for the cases that a real application cannot be held in.

/** @import { Instance, Labels, Metric, Operator, Status } from "../../../../crates/vltava-http/console/status.js" */

/** @param {string} name @param {number} value @param {Labels} [labels] @returns {Metric} */
export function metric(name, value, labels = {}) {
  return { name: `vltava_${name}`, labels, value };
}

/** @param {number} id @param {string} kind @param {number[]} parents @param {Partial<Operator>} [rest] @returns {Operator} */
export function operator(id, kind, parents, rest = {}) {
  return { id, name: `${kind}-${id}`, kind, parents, reads: null, writes: null, stores: [], ...rest };
}

/** @param {Partial<Instance>} fields @returns {Instance} */
export function instance(fields) {
  const lists = { tasks: [], restores: [], misses: [], drops: [], notices: [], metrics: [] };
  const health = { state: "Running", ready: true, trouble: null, last_error: null };
  return { server: "a:1", is_self: true, time_ms: 0, samples_withheld: false, ...lists, ...health, ...fields };
}

/** @param {Operator[]} operators @param {Instance[]} instances @returns {Status} */
export function status(operators, instances) {
  return { application: "app", topology: { subtopologies: [operators], globals: [] }, instances };
}
