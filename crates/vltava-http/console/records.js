// The page of records that gave no result: join misses, late records, dead letters and other drops.

import { byId, html, update } from "./dom.js";
import * as format from "./format.js";
import { cause, present } from "./status.js";
import { badge, card, datum, moment, nothing, table } from "./widgets.js";

/** @import { Scene } from "./main.js" */
/** @import { Drop, Origin } from "./status.js" */
/** @import { Column } from "./widgets.js" */

const MOST_ROWS = 50;
const WITHHELD =
  "Samples can hold keys and values, so an instance that listens beyond loopback shows them only with http.token or http.allow.anonymous.";

/** @type {Column<{ key: string | null }>} */
const KEY = { title: "Key", cell: (it) => (it.key === null ? "–" : datum(it.key)) };
/** @type {Column<{ origin: Origin | null }>} */
const ORIGIN = {
  title: "Topic · partition · offset",
  cell: ({ origin }) => (origin ? `${origin.topic} · ${origin.partition} · ${origin.offset}` : "–"),
};
/** @type {Column<{ reason: string }>} */
const REASON = { title: "Reason", cell: (it) => format.words(it.reason) };
/** @type {Column<Drop>} */
const SEEN = { title: "Seen", cell: (it) => html("span", { title: format.time(it.at) }, format.clock(it.at)) };
/** @type {Column<{ timestamp: number }>} */
const TIMESTAMP = { title: "Timestamp", cell: (it) => moment(it.timestamp) };
/** @type {Column<Drop>} */
const ERROR = { title: "Error", cell: (it) => format.visible(cause(it) ?? "–"), class: "wide" };

/** Stops the updates, so that a row can be read and copied. */
const hold = byId("hold", HTMLInputElement);

/** @param {Scene} scene */
export function showRecords({ status, history }) {
  const root = byId("samples", HTMLElement);
  if (hold.checked && root.hasChildNodes()) return;
  const instances = present(status);
  const isWithheld = instances.some((instance) => instance.samples_withheld);

  /** @template Row @param {string} title @param {[string, number][]} counts @param {Row[]} rows @param {Column<Row>[]} columns */
  const section = (title, counts, rows, columns) => {
    const shown = counts.filter(([, count]) => count > 0);
    const badges = shown.map(([name, count]) => badge(`${name}: ${format.count(count)}`));
    const empty = shown.length === 0 ? "None since the start." : isWithheld ? WITHHELD : "There are no samples.";
    const content = rows.length > 0 ? table(title, rows.slice(0, MOST_ROWS), columns) : nothing(empty);
    return card(title, html("span", { class: "badges" }, ...badges), content);
  };
  /** @param {string} title @param {(reason: string) => boolean} wants @param {Column<Drop>[]} columns */
  const drops = (title, wants, columns) => {
    const counts = [...history.now.by("dropped_records_total", "reason")].filter(([reason]) => wants(reason));
    const rows = instances.flatMap((instance) => instance.drops).filter((drop) => wants(drop.reason));
    rows.sort((a, b) => b.at - a.at);
    const filled = columns.filter((column) => column !== KEY || rows.some((drop) => drop.key !== null));
    return section(
      title,
      counts.map(([reason, count]) => [format.words(reason), count]),
      rows,
      filled,
    );
  };

  const misses = instances.flatMap((instance) => instance.misses).sort((a, b) => b.timestamp - a.timestamp);
  update(
    root,
    section("Join misses", [...history.now.by("join_misses_total", "join")], misses, [
      TIMESTAMP,
      KEY,
      { title: "Join", cell: (it) => it.join },
      REASON,
      ORIGIN,
    ]),
    drops("Late records", (reason) => reason === "late", [
      SEEN,
      KEY,
      TIMESTAMP,
      { title: "Behind stream time", cell: (it) => format.duration(Math.max(0, it.stream_time - it.timestamp)) },
      ORIGIN,
    ]),
    drops("Dead letters", (reason) => reason === "dead_lettered", [SEEN, KEY, ERROR, ORIGIN]),
    drops("Other drops", (reason) => reason !== "late" && reason !== "dead_lettered", [
      SEEN,
      KEY,
      REASON,
      ERROR,
      ORIGIN,
    ]),
  );
}
