// Draws the topology once, and keeps its rates and marks up to date.

import { diagram } from "./diagram.js";
import { html, svg, update } from "./dom.js";
import * as format from "./format.js";
import { layout, NODE } from "./layout.js";
import { lagOf } from "./topology.js";
import { icon } from "./widgets.js";

/** @import { Box, Link, Part } from "./diagram.js" */
/** @import { Finding } from "./evidence.js" */
/** @import { History, Tally } from "./history.js" */
/** @import { Point } from "./layout.js" */
/** @import { Topology } from "./topology.js" */

/** A part that is too wide shrinks this far, and then scrolls. */
const LEAST_ZOOM = 0.75;
/** The room that a part's frame takes. */
const FRAME = 36;

/** @type {Record<string, Point>} */
const ARROWS = {
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
};

/** @param {Point[]} points @param {boolean} hasHead */
function path(points, hasHead) {
  const strokes = points.map(({ x, y }, index) => {
    const last = points[index - 1];
    if (!last) return `M${x} ${y}`;
    if (index % 2 === 0) return `V${y}`;
    const end = hasHead && index === points.length - 1 ? y - 6 : y;
    const middle = (last.y + end) / 2;
    return `C${last.x} ${middle} ${x} ${middle} ${x} ${end}`;
  });
  return strokes.join("") + (hasHead ? "v5m-3.5 -4l3.5 4l3.5 -4" : "");
}

/** @param {Element} element */
function middle(element) {
  const { left, top, width, height } = element.getBoundingClientRect();
  return { x: left + width / 2, y: top + height / 2 };
}

export class Graph {
  #root;
  #onSelect;
  /** @type {Topology | undefined} */
  #topology;
  /** @type {{ box: Box, element: HTMLButtonElement }[]} */
  #boxes = [];
  /** @type {{ link: Link, element: SVGPathElement }[]} */
  #links = [];
  /** @type {{ width: number, element: HTMLElement }[]} */
  #canvases = [];

  /** @param {HTMLElement} root @param {(place: string) => void} onSelect */
  constructor(root, onSelect) {
    this.#root = root;
    this.#onSelect = onSelect;
    root.addEventListener("keydown", (event) => this.#step(event));
    addEventListener("resize", () => this.#fit());
  }

  /** @param {Topology} topology @param {History} history @param {Finding[]} findings @param {string | null} selected */
  show(topology, history, findings, selected) {
    if (topology !== this.#topology) this.#draw(topology);
    this.#fit();
    const rates = history.rates();
    for (const { box, element } of this.#boxes) {
      const perSecond = rates && rateOf(box, topology, rates);
      const here = findings.filter((it) => it.places?.includes(box.place) && box.isRead !== false);
      const stop = here.find((it) => it.stops);
      const level = (stop ?? here[0])?.level;
      element.className = `box ${box.shape} ${perSecond === 0 ? "idle" : ""} ${level ?? ""}`;
      element.setAttribute("aria-pressed", String(box.place === selected));
      const lag = box.isRead ? lagOf(box.name, history.now.by("lag_records", "topic")) : 0;
      const size = box.shape === "store" && format.bytes(history.now.sum("store_memory_bytes", { store: box.name }));
      update(
        element,
        html(
          "span",
          { class: "name" },
          box.shape !== "operator" && icon(box.shape),
          html("span", {}, box.label ?? box.name),
        ),
        html("span", { class: "caption" }, lag > (perSecond ?? 0) ? `lag ${format.short(lag)}` : box.caption),
        html("span", { class: "rate" }, size || (box.operators.length > 0 && format.rate(perSecond))),
        stop && html("span", { class: "flag" }, box.shape === "topic" && lag === 0 ? "No input" : "Stops here"),
        !stop && level && html("span", { class: "mark" }, icon(level, level)),
      );
    }
    for (const { link, element } of this.#links) {
      const ends = [link.from, link.to].map((box) => rates && rateOf(box, topology, rates));
      const passed = rates && link.from.operators[0] && topology.left(link.from.operators[0], rates);
      const isShared = (link.to.operators[0]?.parents.length ?? 0) > 1 && link.to.shape === "operator";
      element.classList.toggle("busy", link.carries && ends.every(Boolean) && !(isShared && passed === 0));
    }
  }

  /** Brings a place into view, and gives it the focus. @param {string} place */
  reveal(place) {
    if (this.#root.contains(document.activeElement)) return;
    const such = this.#boxes.filter(({ box }) => box.place === place);
    const element = (such.find(({ box }) => box.isRead) ?? such[0])?.element;
    element?.focus({ preventScroll: true });
    element?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** @param {Topology} topology */
  #draw(topology) {
    [this.#topology, this.#boxes, this.#links, this.#canvases] = [topology, [], [], []];
    this.#root.replaceChildren(...diagram(topology).map((part) => this.#part(part)));
    if (this.#boxes[0]) this.#boxes[0].element.tabIndex = 0;
  }

  /** @param {Part} part */
  #part({ title, boxes, links }) {
    const { width, height, nodes, edges } = layout(boxes, links, (box) => box.shape === "store");
    const lines = edges.map(({ edge: link, points }) => {
      const element = svg("path", { class: link.carries ? "link" : "link use", d: path(points, link.carries) });
      this.#links.push({ link, element });
      return element;
    });
    const buttons = nodes.map(({ node: box, x, y }) => {
      const element = html("button", { type: "button", tabindex: -1, title: box.name, "data-place": box.place });
      Object.assign(element.style, {
        left: `${x}px`,
        top: `${y}px`,
        width: `${NODE.width}px`,
        height: `${NODE.height}px`,
      });
      element.addEventListener("click", () => this.#onSelect(box.place));
      // The graph is one stop for the tab key, wherever in it the focus last was.
      element.addEventListener("focus", () =>
        this.#boxes.forEach((it) => (it.element.tabIndex = it.box === box ? 0 : -1)),
      );
      this.#boxes.push({ box, element });
      return element;
    });
    const canvas = html(
      "div",
      { class: "canvas" },
      svg("svg", { width, height, "aria-hidden": "true" }, ...lines),
      ...buttons,
    );
    this.#canvases.push({ width, element: canvas });
    return html("div", { class: "part", role: "group", "aria-label": title }, html("h3", {}, title), canvas);
  }

  #fit() {
    const room = this.#root.clientWidth - FRAME;
    for (const { width, element } of this.#canvases) {
      element.style.zoom = String(Math.max(LEAST_ZOOM, Math.min(1, room / width)));
    }
  }

  /** Moves the focus to the nearest box in an arrow key's direction. @param {KeyboardEvent} event */
  #step(event) {
    const way = ARROWS[event.key];
    if (!way || event.altKey || event.metaKey || !(event.target instanceof HTMLButtonElement)) return;
    event.preventDefault();
    const from = middle(event.target);
    const choices = this.#boxes.map(({ element }) => {
      const to = middle(element);
      const [x, y] = [to.x - from.x, to.y - from.y];
      return { element, ahead: x * way.x + y * way.y, aside: Math.abs(x * way.y + y * way.x) };
    });
    const cost = (/** @type {(typeof choices)[0]} */ it) => it.ahead + it.aside * (way.x === 0 ? 0.5 : 4);
    const [nearest] = choices.filter((it) => it.ahead > NODE.height / 2).sort((a, b) => cost(a) - cost(b));
    nearest?.element.focus();
  }
}

/** @param {Box} box @param {Topology} topology @param {Tally} rates */
function rateOf({ operators }, topology, rates) {
  const known = operators.flatMap((it) => topology.entered(it, rates) ?? []);
  return known.length > 0 ? known.reduce((sum, it) => sum + it) : null;
}
