// Findings about where records stop: in a topic that nothing is written to or read from, or in an operator.

import { LATELY_MS, SETTLED_MS } from "./evidence.js";
import * as format from "./format.js";
import { absent, present, streamTimes } from "./status.js";
import { isSecondOutput, lagOf, place } from "./topology.js";

/** @import { Evidence, Finding } from "./evidence.js" */
/** @import { Drop, Operator } from "./status.js" */

/** A record that entered an operator this recently may be in its cache, and is not missed yet. */
const UNDER_WAY_MS = 3000;

/** @param {Evidence} evidence @returns {Finding[]} */
export function flow(evidence) {
  if (!evidence.isSettled) return [];
  return [...backlogs(evidence), ...stops(evidence), ...silences(evidence), ...idleBranches(evidence)];
}

/** @param {number[]} values */
function median(values) {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? 0;
}

/** @param {Evidence} evidence @returns {Finding[]} */
function backlogs(evidence) {
  const { topology, history, lately, watchedMs, span } = evidence;
  const steps = history.last(LATELY_MS);
  const newest = history.gains(SETTLED_MS).tally;
  return topology.operators.flatMap(
    /** @returns {Finding[]} */ (source) => {
      const topic = source.reads;
      if (topic === null) return [];
      const lags = steps.map((step) => lagOf(topic, step.lags));
      const waiting = format.counted(lags.at(-1) ?? 0, "record");
      const places = [place.topic(topic)];
      const hasWaited = history.last(SETTLED_MS).every((step) => lagOf(topic, step.lags) > 0);
      if (hasWaited && topology.entered(source, newest) === 0) {
        const detail = `The lag is ${waiting}, and none was taken in the last ${format.duration(SETTLED_MS)}. Its tasks may be paused, blocked, or waiting for calls or another input.`;
        return [{ level: "problem", title: `${format.quoted(topic)} is not being read`, detail, places, stops: true }];
      }

      // One jump is a burst or a task that has moved, so the lag must rise from each third of the time to the next.
      const third = Math.floor(lags.length / 3);
      if (third < 3) return [];
      const [first, second, last] = [lags.slice(0, third), lags.slice(third, -third), lags.slice(-third)];
      const perSecond = (topology.entered(source, lately) ?? 0) / (watchedMs / 1000);
      const noise = Math.max(10, perSecond / 2);
      if (median(second) - median(first) < noise || median(last) - median(second) < noise) return [];
      const detail = `From ${format.count(lags[0] ?? 0)} to ${waiting} ${span}, while ${format.rate(perSecond)} are read. Add threads or instances, or look for a slow operator.`;
      return [{ level: "warning", title: `The lag of ${format.quoted(topic)} is growing`, detail, places }];
    },
  );
}

/** Operators that take records and pass none on. @param {Evidence} evidence @returns {Finding[]} */
function stops(evidence) {
  const { topology, history, lately, total } = evidence;
  const newest = history.gains(UNDER_WAY_MS).tally;
  const periods = [
    { tally: total, span: "since the start" },
    { tally: lately, span: evidence.span },
  ];
  return topology.operators.flatMap((operator) => {
    if (isSecondOutput(operator) || isExpectedToStop(operator)) return [];
    const underWay = topology.entered(operator, newest) ?? 0;
    const period = periods.find(
      ({ tally }) => (topology.entered(operator, tally) ?? 0) > underWay && topology.left(operator, tally) === 0,
    );
    if (!period) return [];
    const taken = format.counted(topology.entered(operator, period.tally) ?? 0, "record");
    const { verb, why, page } = explain(operator, evidence, period.tally);
    /** @type {Finding} */
    const finding = {
      level: evidence.flowing.length > 0 ? "warning" : "problem",
      title: `${format.quoted(operator.name)} ${verb}`,
      detail: `${taken} entered it ${period.span}, and none left. ${why}`,
      places: [place.operator(operator)],
      stops: true,
      page,
    };
    return [finding];
  });
}

/** The parts of a join by foreign key that pass something on only now and then. @param {Operator} operator */
function isExpectedToStop({ kind }) {
  return kind === "notify" || kind === "request";
}

/**
 * @param {Operator} operator @param {Evidence} evidence @param {import("./history.js").Tally} tally
 * @returns {{ verb: string, why: string, page?: Finding["page"] }}
 */
function explain(operator, { topology, status, total }, tally) {
  const { kind, name } = operator;
  const subtopology = topology.subtopologyOf(operator);
  const times = streamTimes(status, subtopology);
  const clock = times.length > 0 ? ` Stream time is ${format.time(Math.min(...times))} in its slowest task.` : "";

  // Drops are not counted by operator. So they are blamed if there are enough, and a sample could be from here.
  /** @type {(reasons: string[], fits: (drop: Drop) => boolean) => boolean} */
  const isDueTo = (reasons, fits) => {
    const dropped = reasons.reduce((sum, reason) => sum + tally.sum("dropped_records_total", { reason }), 0);
    const samples = present(status)
      .flatMap((it) => it.drops)
      .filter((drop) => reasons.includes(drop.reason));
    return dropped > (topology.entered(operator, tally) ?? 0) / 2 && (samples.length === 0 || samples.some(fits));
  };
  /** @param {Drop} drop */
  const isNear = ({ origin }) =>
    !origin || topology.readers(origin.topic).some((it) => topology.subtopologyOf(it) === subtopology);
  /** @param {Drop} drop */
  const isOwn = (drop) => topology.culprits(drop).includes(operator) || (kind === "source" && isNear(drop));

  if (kind.startsWith("call")) {
    const isFailing = tally.sum("async_calls_total", { operator: name, outcome: "failed" }) > 0;
    if (isFailing) return { verb: "has no call that succeeds", why: "The service fails or times out." };
    return { verb: "waits for its calls", why: "They have not returned, or their results let nothing through." };
  }
  if (isDueTo(["dead_lettered", "skipped"], isOwn)) {
    return { verb: "fails on its records", why: "They are skipped or become dead letters.", page: "records" };
  }
  if (kind === "aggregate" && isDueTo(["late"], isNear)) {
    return { verb: "drops its records as late", why: `Their windows had closed.${clock}`, page: "records" };
  }
  if (["aggregate", "keyed"].includes(kind) && isDueTo(["null_key", "null_value"], isNear)) {
    return { verb: "drops its records", why: "They have no key, or no value.", page: "records" };
  }
  if (kind.startsWith("join")) {
    const sizes = (/** @type {string} */ store) =>
      ["store_memory_bytes", "store_disk_bytes"].flatMap((it) => total.all(it, { store }));
    const isShared = (/** @type {string} */ store) =>
      topology.operators.some((it) => it !== operator && it.stores.includes(store));
    const empty = operator.stores
      .filter(isShared)
      .find((store) => sizes(store).length > 0 && sizes(store).every((it) => it.value === 0));
    const why = empty
      ? `The table ${format.quoted(empty)} is empty.`
      : "Check that the other side has records, with the same keys, at times that match.";
    return { verb: "matches nothing", why, page: "records" };
  }
  switch (kind) {
    case "filter":
    case "filter_map_values":
      return { verb: "lets nothing through", why: "Its condition held for none of them." };
    case "deduplicate":
      return { verb: "lets nothing through", why: "It had seen them all before." };
    case "aggregate": {
      const why = `They wait for a commit, or for stream time to close their windows.${clock}`;
      return { verb: "is holding its results", why };
    }
    case "suppress":
    case "grace":
    case "follow_slowest":
      return { verb: "is waiting for stream time", why: `Only newer records move it on.${clock}` };
    default:
      return { verb: "passes nothing on", why: "" };
  }
}

/** Whether some output lies after an operator with nothing but silence on the way. @param {Operator} start @param {Evidence} evidence */
function starves(start, evidence) {
  const silent = new Set(evidence.isBusy(start) ? [] : [start]);
  for (const operator of silent) {
    for (const next of evidence.topology.next(operator)) if (!evidence.isBusy(next)) silent.add(next);
  }
  return evidence.topology.outputs.some((output) => silent.has(output));
}

/** Inputs that have nothing to read. @param {Evidence} evidence @returns {Finding[]} */
function silences(evidence) {
  const { status, topology, lately, total, span } = evidence;
  const lags = total.by("lag_records", "topic");
  // A lag of 0 says nothing if it leaves out some partitions, or if the brokers could not be asked.
  const isPartial =
    absent(status).length > 0 || present(status).some((it) => !["Running", "Paused"].includes(it.state));
  if (isPartial || lags.size === 0 || lately.sum("client_errors_total", { kind: "unreachable" }) > 0) return [];
  const quiet = topology.inputs.filter((it) => lagOf(it.reads ?? "", lags) === 0 && starves(it, evidence));
  /** @type {(inputs: Operator[], title: string, advice: string) => Finding[]} */
  const report = (inputs, title, advice) => {
    if (inputs.length === 0) return [];
    const period = inputs.some((it) => topology.entered(it, total)) ? span : "since the start";
    const places = inputs.map((it) => place.topic(it.reads ?? ""));
    const level = evidence.flowing.length > 0 ? "note" : "warning";
    return [{ level, title, detail: `Nothing has arrived ${period}${advice}`, places, stops: true }];
  };
  const plain = quiet.filter((it) => !topology.connectorOf(it));
  const topics = format.some(plain.map((it) => format.quoted(it.reads ?? "")));
  return [
    ...report(
      plain,
      `No input on ${topics}`,
      ", and there is no lag. Check the producers, and that they write to this cluster.",
    ),
    ...quiet.flatMap((input) => {
      const name = topology.connectorOf(input)?.name;
      return name ? report([input], `No input from ${format.quoted(name)}`, ". Check the system that it reads.") : [];
    }),
  ];
}

/** Branches of a split that no record takes. @param {Evidence} evidence @returns {Finding[]} */
function idleBranches(evidence) {
  const { topology, span } = evidence;
  const branches = topology.operators.filter((it) => it.kind === "split" && evidence.isBusy(it));
  return branches
    .flatMap((split) => topology.children(split))
    .filter((branch) => starves(branch, evidence))
    .map((branch) => ({
      level: "note",
      title: `No record takes the branch ${format.quoted(branch.name)}`,
      detail: `All went another way ${span}.`,
      places: [place.operator(branch)],
    }));
}
