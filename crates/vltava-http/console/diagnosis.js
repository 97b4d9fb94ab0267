// The answer to "why is there no output?": a verdict, and the findings behind it with the likeliest cause first.

import { Evidence, SETTLED_MS } from "./evidence.js";
import { flow } from "./flow.js";
import * as format from "./format.js";
import { health, notices } from "./health.js";
import { losses } from "./losses.js";

/** @import { Finding } from "./evidence.js" */
/** @import { History } from "./history.js" */
/** @import { Status } from "./status.js" */
/** @import { Topology } from "./topology.js" */

/**
 * @typedef {object} Verdict
 * @property {"good" | "waiting" | "warning" | "problem"} level
 * @property {string} title
 * @property {string} detail
 */

const LEVELS = ["problem", "warning", "note"];

/** @param {Status} status @param {Topology} topology @param {History} history */
export function diagnose(status, topology, history) {
  const evidence = new Evidence(status, topology, history);
  // Within a level, causes come before their effects: a paused instance before the topic that it does not read.
  const findings = [health, flow, losses, notices]
    .flatMap((find) => find(evidence))
    .sort((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level));
  return { verdict: judge(evidence, findings), findings };
}

/** @param {Evidence} evidence @param {Finding[]} findings @returns {Verdict} */
function judge({ topology, flowing, isSettled, span, silentMs }, findings) {
  /** @param {typeof flowing} outputs */
  const names = (outputs) => format.some([...new Set(outputs.map((it) => format.quoted(it.writes ?? it.name)))]);
  const silent = topology.outputs.filter(
    (it) => !flowing.some((other) => (other.writes ?? other) === (it.writes ?? it)),
  );
  const hasProblem = findings.some((it) => it.level === "problem");
  if (flowing.length === 0) {
    if (!isSettled) return { level: "waiting", title: "Watching for output", detail: "This takes a few seconds." };
    return {
      level: hasProblem ? "problem" : "warning",
      title: "No output",
      detail: `Nothing reached ${names(silent) || "an output"} ${span}.`,
    };
  }
  if (silentMs >= (hasProblem ? SETTLED_MS : 2 * SETTLED_MS)) {
    const detail = `Before that, records reached ${names(flowing)}.`;
    return {
      level: hasProblem ? "problem" : "waiting",
      title: "Output has stopped",
      detail: `There has been none for ${format.duration(silentMs)}. ${detail}`,
    };
  }
  if (isSettled && silent.length > 0) {
    return {
      level: findings.some((it) => it.level === "problem" || (it.stops && it.level === "warning")) ? "warning" : "good",
      title: "Some outputs are silent",
      detail: `Nothing reached ${names(silent)} ${span}. The others had records.`,
    };
  }
  const detail = `Records reached ${names(flowing)} ${span}.`;
  if (hasProblem) return { level: "warning", title: "Output is at risk", detail };
  return { level: "good", title: "Output is flowing", detail };
}
