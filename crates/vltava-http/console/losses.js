// Findings about records that give no result: join misses, drops and failed async calls.

import * as format from "./format.js";
import { cause, present, streamTimes } from "./status.js";
import { place } from "./topology.js";

/** @import { Evidence, Finding } from "./evidence.js" */

/** A stream time that is further ahead of the wall clock than this comes from a wrong timestamp. */
const FUTURE_MS = 600_000;

/** What has become of records, by the reason for their drop. @type {Record<string, [string, string]>} */
const DROPS = {
  late: ["Records arrive too late", "came too late to count"],
  dead_lettered: ["Records become dead letters", "failed"],
  skipped: ["Records fail and are skipped", "failed"],
  null_key: ["Records without a key are dropped", "had a null key"],
  null_value: ["Records without a value are dropped", "had a null value"],
  invalid_timestamp: ["Records without a valid time are dropped", "had a negative timestamp"],
  future_timestamp: ["Records from the future are dropped", "had a timestamp beyond the source's limit"],
  out_of_order: ["Older updates are dropped", "came after a newer one"],
  duplicate: ["Duplicates are dropped", "had been seen before"],
};

/** @param {Evidence} evidence @returns {Finding[]} */
export function losses(evidence) {
  return [...futureClock(evidence), ...calls(evidence), ...misses(evidence), ...drops(evidence)];
}

/** @param {Evidence} evidence @returns {Finding[]} */
function misses(evidence) {
  return [...evidence.total.by("join_misses_total", "join").keys()].flatMap(
    /** @returns {Finding[]} */ (join) => {
      const period = evidence.period((tally) => tally.sum("join_misses_total", { join }));
      if (!period) return [];
      const missed = period.tally.sum("join_misses_total", { join });
      const part = missed / (missed + period.tally.sum("join_matches_total", { join }));
      const reasons = [...period.tally.by("join_misses_total", "reason", { join })]
        .filter(([, count]) => count > 0)
        .sort(([, a], [, b]) => b - a)
        .map(([reason]) => format.words(reason));
      const samples = present(evidence.status).flatMap((instance) => instance.misses);
      const key = samples.findLast((miss) => miss.join === join && miss.key !== null)?.key;
      const example = key ? ` One was for the key ${format.visible(key)}.` : "";
      return [
        {
          level: part >= 0.5 ? "warning" : "note",
          title: `The join ${format.quoted(join)} misses ${format.percent(part)} of the time`,
          detail: `${format.counted(missed, "miss", "misses")} ${period.span}: ${reasons.join(", ")}.${example}`,
          places: evidence.topology.join(join).map(place.operator),
          page: "records",
        },
      ];
    },
  );
}

/** @param {Evidence} evidence @returns {Finding[]} */
function drops(evidence) {
  return [...evidence.total.by("dropped_records_total", "reason").keys()].flatMap(
    /** @returns {Finding[]} */ (reason) => {
      const period = evidence.period((tally) => tally.sum("dropped_records_total", { reason }));
      if (!period) return [];
      const dropped = period.tally.sum("dropped_records_total", { reason });
      const read = evidence.topology.inputs.reduce(
        (sum, it) => sum + (evidence.topology.entered(it, period.tally) ?? 0),
        0,
      );
      const [title, what] = DROPS[reason] ?? ["Records are dropped", `had the reason ${format.quoted(reason)}`];
      const samples = present(evidence.status).flatMap((instance) => instance.drops);
      const sample = samples.findLast((drop) => drop.reason === reason && drop.error);
      const error = sample && format.visible(cause(sample) ?? "");
      const hasFailed = reason === "dead_lettered" || reason === "skipped";
      return [
        {
          level: hasFailed || (reason !== "duplicate" && dropped >= read / 10) ? "warning" : "note",
          title,
          detail: `${format.counted(dropped, "record")} ${what} ${period.span}.${error ? ` One error: ${error}` : ""}`,
          places: sample && evidence.topology.culprits(sample).map(place.operator),
          page: "records",
        },
      ];
    },
  );
}

/** @param {Evidence} evidence @returns {Finding[]} */
function calls(evidence) {
  return [...evidence.total.by("async_calls_total", "operator").keys()].flatMap(
    /** @returns {Finding[]} */ (operator) => {
      const period = evidence.period(
        (tally) =>
          tally.sum("async_calls_total", { operator, outcome: "failed" }) +
          tally.sum("async_calls_total", { operator, outcome: "retried" }),
      );
      if (!period) return [];
      const outcomes = period.tally.by("async_calls_total", "outcome", { operator });
      const [failed, retried, ok] = ["failed", "retried", "ok"].map((it) => format.count(outcomes.get(it) ?? 0));
      const steps = evidence.topology.operators.filter((it) => it.kind.startsWith("call") && it.name === operator);
      return [
        {
          level: outcomes.get("failed") ? "warning" : "note",
          title: `The calls of ${format.quoted(operator)} ${outcomes.get("failed") ? "are failing" : "need retries"}`,
          detail: `${failed} failed for good, ${retried} had to be tried again and ${ok} succeeded ${period.span}.`,
          places: steps.map(place.operator),
        },
      ];
    },
  );
}

/** @param {Evidence} evidence @returns {Finding[]} */
function futureClock({ status }) {
  const latest = Math.max(...streamTimes(status));
  const now = Math.max(...present(status).map((instance) => instance.time_ms));
  if (!(latest > now + FUTURE_MS)) return [];
  const detail = `A record has moved it to ${format.time(latest)}, which closes every window before that. A source's drop_future or divert_future keeps such records out.`;
  return [{ level: "warning", title: "Stream time is in the future", detail, page: "instances" }];
}
