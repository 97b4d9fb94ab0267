// The first page: the diagnosis, the graph and the charts.

import { Chart } from "./chart.js";
import { diagnose } from "./diagnosis.js";
import { byId, html, update } from "./dom.js";
import * as format from "./format.js";
import { Graph } from "./graph.js";
import { inspector } from "./inspector.js";
import { current, href } from "./route.js";
import * as trends from "./trends.js";
import { facts, icon } from "./widgets.js";

/** @import { Verdict } from "./diagnosis.js" */
/** @import { Finding } from "./evidence.js" */
/** @import { Scene } from "./main.js" */

/** Findings beyond these are folded away. */
const SHOWN = 4;
const PAGES = { instances: "Instances", records: "Records" };

const graph = new Graph(byId("graph", HTMLElement), (at) => {
  location.hash = href("overview", current().query.get("at") === at ? {} : { at });
});
const throughput = new Chart(byId("throughput", HTMLElement), "Records a second", format.rate);
const lag = new Chart(byId("lag", HTMLElement), "Records not yet read", format.count);

/** @param {Scene} scene @param {boolean} hasMoved Whether the address has changed since the last call. */
export function showOverview(scene, hasMoved) {
  const { status, topology, history, isStale } = scene;
  const { verdict, findings } = diagnose(status, topology, history);
  const selected = current().query.get("at");
  showVerdict(isStale ? outage(history.at) : verdict);
  update(byId("figures", HTMLElement), figures(scene));
  showFindings(isStale ? [] : findings);
  graph.show(topology, history, isStale ? [] : findings, selected);
  update(byId("inspector", HTMLElement), selected && inspector(selected, scene));
  const rates = trends.throughput(topology, history);
  throughput.show(rates, history.at);
  // The lag of a healthy application jitters by up to a second's records, which should look small.
  lag.show(trends.lag(history), history.at, 2 * Math.max(0, ...(rates[0]?.readings ?? []).map((it) => it.value)));
  if (hasMoved && selected) graph.reveal(selected);
}

/** @param {number} since @returns {Verdict} */
function outage(since) {
  const detail = `Nothing is known of it since ${format.clock(since)}. Other instances may be running: try their consoles.`;
  return { level: "problem", title: "This instance does not answer", detail };
}

/** @param {Verdict} verdict */
function showVerdict({ level, title, detail }) {
  // Only the title is announced to a screen reader, since the detail changes with each status.
  update(
    byId("verdict", HTMLElement),
    icon(level),
    html("h1", { "aria-live": "polite" }, title),
    html("p", {}, detail),
  );
}

/** @param {Scene} scene */
function figures({ topology, history }) {
  const rates = history.rates();
  const timed = rates?.sum("record_latency_seconds_count");
  const isLagKnown = history.now.all("lag_records").length > 0;
  return facts("figures", [
    ["Read", format.rate(rates && trends.read(topology, rates))],
    ["Written", format.rate(rates && trends.written(topology, rates))],
    ["Lag", isLagKnown ? format.short(history.now.sum("lag_records")) : "–"],
    ["Latency", rates && timed ? format.duration((1000 * rates.sum("record_latency_seconds_sum")) / timed) : "–"],
  ]);
}

/** @param {Finding[]} findings */
function showFindings(findings) {
  const list = (/** @type {Finding[]} */ some) => some.length > 0 && html("ul", {}, ...some.map(finding));
  const folded = findings.length > SHOWN + 1 ? findings.slice(SHOWN) : [];
  update(
    byId("findings", HTMLElement),
    list(findings.slice(0, findings.length - folded.length)),
    folded.length > 0 && html("details", {}, html("summary", {}, `${folded.length} more`), list(folded)),
  );
}

/** @param {Finding} finding */
function finding({ level, title, detail, places: [at] = [], page }) {
  const links = [
    at && html("a", { href: href("overview", { at }) }, "Show in graph"),
    page && html("a", { href: href(page) }, PAGES[page]),
  ];
  const text = html("p", {}, html("strong", {}, title), " ", html("span", {}, detail));
  return html("li", {}, icon(level, level), text, html("span", { class: "links" }, ...links));
}
