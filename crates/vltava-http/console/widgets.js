// The small pieces that several pages share.

import { html, svg } from "./dom.js";
import * as format from "./format.js";

/** @import { Child } from "./dom.js" */

const ICONS = {
  good: "M8 1.5a6.5 6.5 0 1 0 0 13a6.5 6.5 0 0 0 0-13M5.2 8.2l2 2l3.6-4.2",
  note: "M8 1.5a6.5 6.5 0 1 0 0 13a6.5 6.5 0 0 0 0-13M8 7.5V11M8 5v.1",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  problem: "M5.3 1.5h5.4l3.8 3.8v5.4l-3.8 3.8H5.3l-3.8-3.8V5.3zM8 4.8v3.8M8 11v.1",
  waiting: "M8 1.5a6.5 6.5 0 1 0 0 13a6.5 6.5 0 0 0 0-13M8 4.5V8l2.3 1.5",
  topic: "M2 4.5h12v7H2zM6 4.5v7M10 4.5v7",
  store: "M3 4c0-2.7 10-2.7 10 0s-10 2.7-10 0v8c0 2.7 10 2.7 10 0V4M3 8c0 2.7 10 2.7 10 0",
};

/** @param {keyof typeof ICONS} name @param {string} [label] For one that says what the text beside it does not. */
export function icon(name, label) {
  const meaning = label ? { role: "img", "aria-label": label } : { "aria-hidden": "true" };
  return svg("svg", { class: `icon ${name}`, viewBox: "0 0 16 16", ...meaning }, svg("path", { d: ICONS[name] }));
}

/**
 * @template Row
 * @typedef {{ title: string, cell: (row: Row) => Child, class?: string }} Column
 */

/** @template Row @param {string} label @param {Row[]} rows @param {Column<Row>[]} columns */
export function table(label, rows, columns) {
  const head = html("tr", {}, ...columns.map((it) => html("th", { scope: "col", class: it.class }, it.title)));
  const body = rows.map((row) => html("tr", {}, ...columns.map((it) => html("td", { class: it.class }, it.cell(row)))));
  const whole = html("table", { "aria-label": label }, html("thead", {}, head), html("tbody", {}, ...body));
  return html("div", { class: "scroller" }, whole);
}

/** @param {string} title @param {Child} aside @param {...Child} content */
export function card(title, aside, ...content) {
  const header = html("header", {}, html("h2", {}, title), aside);
  return html("section", { class: "card", "aria-label": title }, header, ...content);
}

/** Names with their values. Those without one are left out. @param {string} look @param {[string, Child][]} pairs */
export function facts(look, pairs) {
  const shown = pairs.filter(([, value]) => value);
  const items = shown.map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));
  return html("dl", { class: look }, ...items);
}

/** @param {string} text @param {string} [level] */
export function badge(text, level = "") {
  return html("span", { class: `badge ${level}` }, text);
}

/** What stands in for an empty list. @param {string} text */
export function nothing(text) {
  return html("p", { class: "nothing" }, text);
}

/** A key or a value. @param {string} text */
export function datum(text) {
  return html("code", {}, format.visible(text));
}

/** @param {number} ms */
export function moment(ms) {
  return html("span", { class: "moment", title: `${ms} ms since 1970` }, format.time(ms));
}
