// Findings about the instances: their states, threads and connections.

import * as format from "./format.js";
import { absent, present, restored } from "./status.js";
import { place } from "./topology.js";

/** @import { Evidence, Finding } from "./evidence.js" */
/** @import { Instance } from "./status.js" */

/** @type {Record<string, [Finding["level"], string, string]>} */
const STATES = {
  Failed: ["problem", "has failed", "It processes nothing more. Its log has the error."],
  Closed: ["problem", "has closed", "It processes nothing more."],
  Closing: ["warning", "is closing", "It commits, and leaves its tasks to the others."],
  Paused: ["problem", "is paused", "It keeps its tasks, and reads nothing until the program calls resume()."],
  Starting: ["warning", "is starting", "It connects, checks its topics and fills its global tables."],
  Rebalancing: ["warning", "is rebalancing", "The group is sharing out its tasks, and commits wait for that."],
};

/** @type {Record<string, string>} */
const CLIENT_ERRORS = {
  unreachable: "A broker cannot be reached",
  refused: "The brokers refuse requests",
};

/** @param {Evidence} evidence @returns {Finding[]} */
export function health(evidence) {
  const instances = present(evidence.status);
  /** @type {Finding[]} */
  const findings = [
    ...instances.flatMap(stuck),
    ...failures(evidence),
    ...unreachable(evidence),
    ...states(instances),
    ...restores(instances),
    ...rebalances(evidence),
  ];
  return [
    ...findings.map((it) => /** @type {Finding} */ ({ ...it, page: "instances" })),
    ...clientErrors(evidence),
    ...connectorFailures(evidence),
  ];
}

/** What the instances have found out about their topics. @param {Evidence} evidence @returns {Finding[]} */
export function notices({ status }) {
  const all = new Set(present(status).flatMap((instance) => instance.notices));
  return [...all].map((notice) => ({ level: "warning", title: "Notice", detail: format.sentence(notice) }));
}

/** @param {Instance} instance @returns {Finding[]} */
function stuck({ server, trouble }) {
  return trouble ? [{ level: "problem", title: `${server} is not live`, detail: format.sentence(trouble) }] : [];
}

/** @param {Evidence} evidence @returns {Finding[]} */
function failures(evidence) {
  const period = evidence.period((tally) => tally.sum("thread_failures_total"));
  if (!period) return [];
  const times = format.counted(period.tally.sum("thread_failures_total"), "failure");
  const errors = new Set(present(evidence.status).flatMap((instance) => instance.last_error ?? []));
  return [
    {
      level: period.isOver ? "note" : "problem",
      title: period.isOver ? "Stream threads have failed" : "Stream threads are failing",
      detail: [`${times} ${period.span}.`, ...[...errors].map(format.sentence)].join(" "),
    },
  ];
}

/** @param {Evidence} evidence @returns {Finding[]} */
function unreachable({ status }) {
  return absent(status).map(({ server, error }) => ({
    level: "problem",
    title: `${server} does not answer`,
    detail: `${format.sentence(error)} Its figures are missing here. If it is dead, its tasks wait until its session times out.`,
  }));
}

/** @param {Instance[]} instances @returns {Finding[]} */
function states(instances) {
  return Object.entries(STATES).flatMap(([state, [level, verb, detail]]) => {
    const such = instances.filter((instance) => instance.state === state);
    if (such.length === 0) return [];
    const who = such.length === instances.length ? "The application" : format.some(such.map((it) => it.server));
    const isPlural = such.length > 1 && such.length < instances.length;
    const title = `${who} ${isPlural ? verb.replace("is ", "are ").replace("has ", "have ") : verb}`;
    const error = state === "Failed" && such.find((it) => it.last_error)?.last_error;
    return [{ level, title, detail: error ? format.sentence(error) : detail }];
  });
}

/** @param {Instance[]} instances @returns {Finding[]} */
function restores(instances) {
  const all = instances.flatMap((instance) => instance.restores).filter((it) => !it.is_standby);
  const waiting = instances.flatMap((instance) => instance.tasks).filter((task) => task.role === "restoring").length;
  if (all.length === 0 && !instances.some((instance) => instance.state === "Restoring")) return [];
  const open = all.filter((it) => it.offset < it.end_offset);
  const times = open.flatMap((it) => it.time_left_ms ?? []);
  const left = times.length > 0 ? `, about ${format.duration(Math.max(1000, ...times))} left` : "";
  const stores = [...new Set(open.map((it) => it.store))];
  const which = stores.length > 0 ? format.some(stores.map(format.quoted)) : "their stores";
  return [
    {
      level: "warning",
      title: open.length > 0 ? `Restoring state: ${format.percent(restored(all))}${left}` : "Restoring state",
      detail: `${format.counted(waiting, "task")} cannot run before ${which} can be read.`,
      places: stores.map(place.store),
    },
  ];
}

/** Rebalances that keep coming, though each may be too short to be seen. @param {Evidence} evidence @returns {Finding[]} */
function rebalances({ status, lately, span }) {
  const each = Math.round(lately.sum("rebalances_total") / Math.max(1, present(status).length));
  if (each < 4) return [];
  const detail = `About ${each} times ${span}. Look for an instance that keeps restarting or losing its session.`;
  return [{ level: "warning", title: "The group keeps rebalancing", detail }];
}

/** @param {Evidence} evidence @returns {Finding[]} */
function clientErrors({ lately, span, flowing }) {
  return [...lately.by("client_errors_total", "kind")].map(([kind, errors]) => ({
    level: flowing.length > 0 ? "warning" : "problem",
    title: CLIENT_ERRORS[kind] ?? "Requests to the brokers fail",
    detail: `${format.counted(errors, "error")} ${span}. The requests are tried again, and the log has the causes.`,
  }));
}

/** @param {Evidence} evidence @returns {Finding[]} */
function connectorFailures({ topology, lately, span }) {
  const failing = [...lately.by("connector_failures_total", "connector")].filter(([, failures]) => failures > 0);
  return failing.map(([name, failures]) => ({
    level: "problem",
    title: `The connector ${format.quoted(name)} is failing`,
    detail: `${format.counted(failures, "failure")} ${span}. It is tried again with nothing lost, and the log has the causes.`,
    places: topology.operators.filter((it) => it.kind === "connector" && it.name === name).map(place.operator),
  }));
}
