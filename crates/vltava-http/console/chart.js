// A line chart over time, whose legend gives the latest values or those under the pointer.

import { html, svg, update } from "./dom.js";
import * as format from "./format.js";
import { KEPT_MS } from "./history.js";

/**
 * @typedef {{ from: number, to: number, value: number }} Reading A line breaks where one does not follow on from the last.
 * @typedef {{ name: string, readings: Reading[] }} Line
 */

const HEIGHT = 132;
const MARGIN = { left: 38, right: 6, top: 8, bottom: 20 };

/** A round number that is no less than `value`, and whose half is whole. @param {number} value */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(10, value)));
  return unit * ([1, 2, 3, 4, 6, 8].find((it) => it * unit >= value) ?? 10);
}

export class Chart {
  #root;
  #label;
  #write;
  /** @type {Line[]} */
  #lines = [];
  #now = 0;
  #least = 0;
  /** How far from the left the pointer is. @type {number | null} */
  #pointer = null;

  /** @param {HTMLElement} root @param {string} label @param {(value: number) => string} write */
  constructor(root, label, write) {
    this.#root = root;
    this.#label = label;
    this.#write = write;
    const point = (/** @type {number | null} */ x) => {
      this.#pointer = x;
      this.#draw();
    };
    root.addEventListener("pointermove", (event) => point(event.clientX - root.getBoundingClientRect().left));
    root.addEventListener("pointerleave", () => point(null));
  }

  /** @param {Line[]} lines @param {number} now @param {number} [least] How high the axis goes at least. */
  show(lines, now, least = 0) {
    [this.#lines, this.#now, this.#least] = [lines, now, least];
    this.#draw();
  }

  #draw() {
    const [lines, now, width] = [this.#lines, this.#now, Math.max(200, this.#root.clientWidth)];
    const all = lines.flatMap((line) => line.readings);
    const age = now - Math.min(now, ...all.map((it) => it.to));
    const span = [60_000, 120_000].find((it) => it >= age) ?? KEPT_MS;
    const most = ceiling(Math.max(this.#least, ...all.map((it) => it.value)));
    const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, HEIGHT - MARGIN.bottom];
    const x = (/** @type {number} */ at) => right - ((now - at) / span) * (right - left);
    const y = (/** @type {number} */ value) => bottom - (value / most) * (bottom - top);

    const pointer = this.#pointer;
    const distance = (/** @type {Reading} */ it) => Math.abs(x(it.to) - (pointer ?? 0));
    const pointed = pointer === null ? undefined : all.toSorted((a, b) => distance(a) - distance(b))[0]?.to;

    const grid = [0, most / 2, most].flatMap((value) => [
      svg("path", { class: "grid", d: `M${left} ${y(value)}H${right}` }),
      svg("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, format.short(value)),
    ]);
    const curves = lines.map(({ readings }, index) => {
      const strokes = readings.map(
        (it, at) => `${readings[at - 1]?.to === it.from ? "L" : "M"}${x(it.to).toFixed(1)} ${y(it.value).toFixed(1)}h0`,
      );
      return svg("path", { class: `line series-${index}`, d: strokes.join("") });
    });
    const legend = lines.map(({ name, readings }, index) => {
      const reading = readings.findLast((it) => it.to === (pointed ?? now));
      const value = html("b", {}, reading ? this.#write(reading.value) : "–");
      return html("li", { class: `series-${index}` }, html("span", { title: name }, name), value);
    });
    const end = pointed === undefined ? "now" : format.clock(pointed);
    const picture = svg(
      "svg",
      { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": `${this.#label}, over ${format.duration(span)}` },
      ...grid,
      svg("text", { x: left, y: HEIGHT - 4 }, `${format.duration(span)} ago`),
      svg("text", { x: right, y: HEIGHT - 4, "text-anchor": "end" }, end),
      ...curves.reverse(),
      pointed !== undefined && svg("path", { class: "cursor", d: `M${x(pointed)} ${top}V${bottom}` }),
    );
    update(this.#root, picture, html("ul", { class: "legend" }, ...legend));
  }
}
