// JSON that keeps what `JSON.parse` loses: every digit of a number, and the order of an object's fields.

/** A number as it was written. */
export class Digits {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }
}

/** An object's fields. @extends {Map<string, Exact>} */
class Fields extends Map {}

/** @typedef {null | boolean | string | Digits | Fields | { length: number, [index: number]: Exact }} Exact */

const LITERAL = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** @param {string} json @returns {Exact} */
export function parse(json) {
  // Each string and each number becomes a string whose first letter says which it was.
  const tagged = json.replace(LITERAL, (it) => (it.startsWith('"') ? `"s${it.slice(1)}` : `"n${it}"`));
  return JSON.parse(tagged, (_, value) => {
    if (typeof value === "string") return value.startsWith("s") ? value.slice(1) : new Digits(value.slice(1));
    if (value === null || typeof value !== "object" || Array.isArray(value)) return value;
    return new Fields(Object.entries(value).map(([name, field]) => [name.slice(1), field]));
  });
}

/** JSON on one line. @param {Exact} value @returns {string} */
export function stringify(value) {
  if (value instanceof Digits) return value.text;
  if (Array.isArray(value)) return `[${value.map(stringify).join(", ")}]`;
  if (!(value instanceof Fields)) return JSON.stringify(value);
  return `{${[...value].map(([name, field]) => `${JSON.stringify(name)}: ${stringify(field)}`).join(", ")}}`;
}

/** What lies at a path of fields, or null. @param {Exact} value @param {...string} path @returns {Exact} */
export function field(value, ...path) {
  return path.reduce((it, name) => (it instanceof Fields ? (it.get(name) ?? null) : null), value);
}
