// What the diagnosis goes by: a status, and what the counters have done lately and since the start.

import * as format from "./format.js";
import { Tally } from "./history.js";

/** @import { History } from "./history.js" */
/** @import { Operator, Status } from "./status.js" */
/** @import { Topology } from "./topology.js" */

/**
 * @typedef {object} Finding
 * @property {"problem" | "warning" | "note"} level
 * @property {string} title
 * @property {string} detail
 * @property {string[]} [places] Where it is in the graph.
 * @property {boolean} [stops] Whether records go no further than those places.
 * @property {"instances" | "records"} [page] Where there is more.
 */

/** How far back "lately" goes. */
export const LATELY_MS = 30_000;
/** How long the counters must have been watched before their standing still means anything. */
export const SETTLED_MS = 5000;

export class Evidence {
  /** @param {Status} status @param {Topology} topology @param {History} history */
  constructor(status, topology, history) {
    this.status = status;
    this.topology = topology;
    this.history = history;
    const { tally, ms } = history.gains(LATELY_MS);
    this.lately = tally;
    this.total = history.now;
    this.watchedMs = ms;
    this.isSettled = ms >= SETTLED_MS;
    this.span = `in the last ${format.duration(Math.min(ms, LATELY_MS))}`;
    /** The outputs that records have reached lately. */
    this.flowing = topology.outputs.filter((it) => this.isBusy(it));
    const last = history.last(LATELY_MS).findLast(({ gains }) => {
      const gained = new Tally(gains);
      return this.flowing.some((it) => topology.entered(it, gained));
    });
    /** How long ago a record last reached one. */
    this.silentMs = last ? history.at - last.to : ms;
  }

  /** @param {Operator} operator */
  isBusy(operator) {
    return (this.topology.entered(operator, this.lately) ?? 0) > 0;
  }

  /**
   * The period in which to report a counter: lately if it has moved, or else since the start if there is a silence that
   * it might explain. Null if there is nothing to report.
   *
   * @param {(tally: Tally) => number} read
   */
  period(read) {
    if (read(this.lately) > 0) return { tally: this.lately, span: this.span, isOver: false };
    const mayExplain = this.isSettled && this.flowing.length === 0 && read(this.total) > 0;
    return mayExplain ? { tally: this.total, span: "since the start", isOver: true } : null;
  }
}
