// What the metrics have done since the page was opened. The server keeps no history.

import { present } from "./status.js";

/** @import { Labels, Metric, Status } from "./status.js" */

export const KEPT_MS = 300_000;
/** Counters are published in steps, so a rate is an average over this long. */
export const RATE_MS = 5000;
/** Statuses that are further apart than this have a gap between them. A hidden tab may ask only once a minute. */
const GAP_MS = 90_000;

/** Metrics that are summed over instances, and looked up by name and labels. */
export class Tally {
  /** @type {Map<string, Metric[]>} */
  #byName = new Map();

  /** @param {Metric[]} metrics */
  constructor(metrics) {
    for (const metric of metrics) {
      const known = this.#byName.get(metric.name);
      if (known) known.push(metric);
      else this.#byName.set(metric.name, [metric]);
    }
  }

  /** @param {string} name Without `vltava_`. @param {Labels} [labels] */
  all(name, labels = {}) {
    const wanted = Object.entries(labels);
    const named = this.#byName.get(`vltava_${name}`) ?? [];
    return named.filter((metric) => wanted.every(([label, value]) => metric.labels[label] === value));
  }

  /** @param {string} name @param {Labels} [labels] */
  sum(name, labels) {
    return this.all(name, labels).reduce((sum, metric) => sum + metric.value, 0);
  }

  /** The sum for each value of a label. @param {string} name @param {string} label @param {Labels} [labels] */
  by(name, label, labels) {
    /** @type {Map<string, number>} */
    const sums = new Map();
    for (const metric of this.all(name, labels)) {
      const key = metric.labels[label] ?? "";
      sums.set(key, (sums.get(key) ?? 0) + metric.value);
    }
    return sums;
  }
}

/**
 * The time from one status to the next.
 *
 * @typedef {object} Step
 * @property {number} from
 * @property {number} to
 * @property {Metric[]} gains What each counter gained, if anything.
 * @property {Map<string, number>} lags Each topic's lag at the end.
 */

/** @param {Metric} metric */
function identity({ name, labels }) {
  return JSON.stringify([name, labels]);
}

export class History {
  /** @type {Step[]} */
  steps = [];
  /** The metrics as they last stood. */
  now = new Tally([]);
  /** When the last status came. */
  at = 0;
  /** Each instance's counters in the last status. @type {Map<string, Map<string, number>>} */
  #counters = new Map();
  /** The index of the first step since the last gap. */
  #unbroken = 0;

  /** @param {Status} status @param {number} at */
  add(status, at) {
    if (at <= this.at || at - this.at > GAP_MS) this.interrupt();
    const before = this.#counters;
    this.#counters = new Map();
    const gains = present(status).flatMap(({ server, metrics }) => {
      const counters = metrics.filter(({ name }) => /_(total|sum|count)$/.test(name));
      this.#counters.set(server, new Map(counters.map((it) => [identity(it), it.value])));
      const old = before.get(server);
      // What a newcomer has counted, it may have counted at any time.
      if (!old) return [];
      const changes = counters.map((it) => ({ ...it, value: it.value - (old.get(identity(it)) ?? 0) }));
      const hasRestarted = changes.some((it) => it.name.endsWith("_total") && it.value < 0);
      return (hasRestarted ? counters : changes).filter((it) => it.value > 0);
    });
    this.now = new Tally(present(status).flatMap((instance) => instance.metrics));
    if (before.size > 0) this.steps.push({ from: this.at, to: at, gains, lags: this.now.by("lag_records", "topic") });
    this.at = at;

    const old = this.steps.filter((step) => step.to < at - KEPT_MS).length;
    this.steps.splice(0, old);
    this.#unbroken = Math.max(0, this.#unbroken - old);
  }

  /** Notes that a status did not come. Rates start anew with the next that does. */
  interrupt() {
    this.#counters = new Map();
    this.#unbroken = this.steps.length;
  }

  /** The steps that ended in the last `ms`, and since the last gap. @param {number} ms */
  last(ms) {
    return this.steps.slice(this.#unbroken).filter((step) => step.to > this.at - ms);
  }

  /** What the counters gained in the last `ms`, and how long they were in fact watched. @param {number} ms */
  gains(ms) {
    const steps = this.last(ms);
    return { tally: new Tally(steps.flatMap((step) => step.gains)), ms: this.at - (steps[0]?.from ?? this.at) };
  }

  /** Each counter's gain in a second, or null until there are two statuses. */
  rates() {
    const steps = this.last(RATE_MS);
    if (!steps[0]) return null;
    const seconds = (this.at - steps[0].from) / 1000;
    return new Tally(steps.flatMap((step) => step.gains.map((it) => ({ ...it, value: it.value / seconds }))));
  }
}
