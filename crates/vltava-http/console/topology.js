// The topology's description, with the look-ups that the graph and the diagnosis need.

import { cause } from "./status.js";

/** @import { Description, Drop, Operator } from "./status.js" */
/** @import { Tally } from "./history.js" */

/** An operator's second output has no counter, and it is good news when nothing takes it. */
const SECOND_OUTPUTS = ["late", "unmatched", "future"];
/** These pass on one record for each that they take. A source is counted at other moments than they are. */
const ONE_FOR_ONE = ["map", "map_values", "select_key", "peek", "merge", "branch", "otherwise", "to_stream"];

/** Names for the things in the graph. */
export const place = {
  /** @param {Operator} operator */
  operator: (operator) => `operator:${operator.id}`,
  /** @param {string} name */
  topic: (name) => `topic:${name}`,
  /** @param {string} name */
  store: (name) => `store:${name}`,
};

/** @param {Operator} operator */
export function isSecondOutput(operator) {
  return SECOND_OUTPUTS.includes(operator.kind);
}

/** A source connector has a store, for its positions. @param {Operator} operator */
export function isSinkConnector({ kind, stores }) {
  return kind === "connector" && stores.length === 0;
}

/** Whether a source's topic or pattern covers a topic. @param {string} reads @param {string} topic */
function covers(reads, topic) {
  if (!reads.startsWith("/")) return reads === topic;
  try {
    return new RegExp(`^(?:${reads.slice(1, -1)})$`).test(topic);
  } catch {
    // Rust's patterns have some syntax that JavaScript's lack.
    return false;
  }
}

/** The lag of a source's topic or pattern. @param {string} reads @param {Map<string, number>} lags */
export function lagOf(reads, lags) {
  return [...lags].reduce((sum, [topic, lag]) => sum + (covers(reads, topic) ? lag : 0), 0);
}

export class Topology {
  /** @type {Map<number, Operator>} */
  #byId;
  /** @type {Map<number, Operator[]>} */
  #children;

  /** @param {string} application @param {Description} description */
  constructor(application, description) {
    this.application = application;
    this.subtopologies = description.subtopologies;
    this.globals = description.globals;
    this.operators = description.subtopologies.flat();
    this.#byId = new Map(this.operators.map((it) => [it.id, it]));
    this.#children = new Map(this.operators.map((it) => [it.id, []]));
    for (const it of this.operators) it.parents.forEach((parent) => this.#children.get(parent)?.push(it));

    /** The sources that read other programs' records. */
    this.inputs = this.operators.filter((it) => it.reads !== null && !this.isInternal(it.reads));
    const ends = this.#mainLine().filter((it) => this.next(it).length === 0);
    const results = ends.filter((it) => it.writes !== null || it.kind === "for_each" || isSinkConnector(it));
    /** Where results leave; or, in an application that only fills stores, where records end. */
    this.outputs = results.length > 0 ? results : ends;
  }

  /** The operators that records reach without taking a second output. */
  #mainLine() {
    const reached = new Set(this.inputs);
    for (const operator of reached) this.next(operator).forEach((it) => reached.add(it));
    return [...reached];
  }

  /** @param {Operator} operator */
  parents(operator) {
    return operator.parents.flatMap((id) => this.#byId.get(id) ?? []);
  }

  /** @param {Operator} operator */
  children(operator) {
    return this.#children.get(operator.id) ?? [];
  }

  /** Where an operator's results go next, even through a repartition. @param {Operator} operator */
  next(operator) {
    if (operator.writes !== null && this.isInternal(operator.writes)) return this.readers(operator.writes);
    return this.children(operator).filter((it) => !isSecondOutput(it));
  }

  /** The source connector that an input's empty topic stands for. @param {Operator} input */
  connectorOf(input) {
    return this.children(input).find((it) => it.kind === "connector" && !isSinkConnector(it));
  }

  /** @param {string} topic */
  readers(topic) {
    return this.operators.filter((it) => it.reads === topic);
  }

  /** @param {string} topic */
  writers(topic) {
    return this.operators.filter((it) => it.writes === topic);
  }

  /** Whether a topic only leads from one subtopology to another. @param {string} topic */
  isInternal(topic) {
    return topic.startsWith(`${this.application}-`) && this.readers(topic).length > 0 && this.writers(topic).length > 0;
  }

  /** @param {Operator} operator */
  subtopologyOf(operator) {
    return this.subtopologies.findIndex((operators) => operators.includes(operator));
  }

  /** The operators that a dropped record's error names. @param {Drop} drop */
  culprits(drop) {
    return this.operators.filter((it) => cause(drop)?.startsWith(`in \`${it.name}\``));
  }

  /** The operators of a join. One of two tables is named after their stores, as in `a+b`. @param {string} name */
  join(name) {
    const joins = this.operators.filter((it) => it.kind.startsWith("join"));
    const named = joins.filter((it) => it.name === name);
    if (named.length > 0) return named;
    const stores = name.split("+");
    const isSide = (/** @type {Operator} */ it) =>
      this.parents(it).some(({ stores: own }) => stores.includes(own[0] ?? ""));
    return joins.filter(
      (it) => it.stores.length > 0 && it.stores.every((store) => stores.includes(store)) && isSide(it),
    );
  }

  /** The records that entered an operator. @param {Operator} operator @param {Tally} tally @returns {number | null} */
  entered(operator, tally) {
    if (isSecondOutput(operator)) return this.left(operator, tally);
    return tally.sum("operator_records_total", { id: String(operator.id) });
  }

  /**
   * The records that left an operator by its first output. Only entries are counted, so this is null if nothing follows
   * it, or if what follows also takes records from others and the shares cannot be told.
   *
   * @param {Operator} operator @param {Tally} tally @returns {number | null}
   */
  left(operator, tally) {
    const children = this.children(operator).filter((it) => !isSecondOutput(it));
    const shares = children.map((child) => this.#share(operator, child, tally));
    const known = shares.filter((share) => share !== null);
    if (known.length === 0) return null;
    // A fork gives each record to one child, and any other operator gives each to all.
    const isFork = operator.kind === "split" || operator.kind === "resolve";
    if (isFork) return known.length === shares.length ? known.reduce((sum, share) => sum + share) : null;
    return Math.max(...known);
  }

  /** How many of a child's records came from one parent. @param {Operator} parent @param {Operator} child @param {Tally} tally */
  #share(parent, child, tally) {
    let rest = this.entered(child, tally);
    for (const other of this.parents(child)) {
      if (other === parent || !rest) continue;
      if (isSecondOutput(other)) return null;
      const taken = this.entered(other, tally) ?? 0;
      if (taken > 0 && !ONE_FOR_ONE.includes(other.kind)) return null;
      rest -= taken;
    }
    return rest !== null && rest >= 0 ? rest : null;
  }
}
