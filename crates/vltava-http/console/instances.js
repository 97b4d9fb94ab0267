// The page of instances: each one's state, restores, tasks and standbys.

import { byId, html, update } from "./dom.js";
import * as format from "./format.js";
import { Tally } from "./history.js";
import { restored } from "./status.js";
import { badge, card, facts, icon, moment, nothing, table } from "./widgets.js";

/** @import { Scene } from "./main.js" */
/** @import { Absentee, Instance, Restore, Task } from "./status.js" */

/** @type {Record<string, string>} */
const LEVELS = { Running: "good", Failed: "problem", Closed: "problem", active: "good", standby: "" };
const NATURAL = new Intl.Collator("en", { numeric: true });

/** @param {Scene} scene */
export function showInstances({ status }) {
  const instances = status.instances.toSorted((a, b) => NATURAL.compare(a.server, b.server));
  update(byId("instances", HTMLElement), ...instances.map((it) => ("state" in it ? instance(it) : absentee(it))));
}

/** @param {"problem" | "warning"} level @param {string} text */
function remark(level, text) {
  return html("p", { class: "remark" }, icon(level, level), html("span", {}, text));
}

/** @param {Absentee} absentee */
function absentee({ server, error }) {
  return card(server, badge("No answer", "problem"), remark("problem", format.sentence(error)));
}

/** @param {Instance} instance */
function instance({ server, is_self, state, ready, trouble, last_error, tasks, restores, metrics }) {
  const tally = new Tally(metrics);
  const having = (/** @type {string} */ role) => format.count(tasks.filter((task) => task.role === role).length);
  const memory = [tally.sum("memory_used_bytes"), tally.sum("memory_budget_bytes")].map(format.bytes);
  const commits = tally.sum("commit_duration_seconds_count");
  const badges = [
    is_self && badge("This instance"),
    !ready && badge("Not ready", "warning"),
    badge(state, LEVELS[state] ?? "warning"),
  ];
  // A standby that has caught up has nothing to show.
  const open = restores.filter((it) => !it.is_standby || it.offset < it.end_offset);
  return card(
    server,
    html("span", { class: "badges" }, ...badges),
    trouble && remark("problem", format.sentence(trouble)),
    last_error && remark("warning", `The last error that ended a thread: ${last_error}`),
    facts("figures", [
      ["Active tasks", having("active")],
      ["Restoring", having("restoring")],
      ["Standbys", having("standby")],
      ["Threads", format.count(tally.sum("threads"))],
      ["Rebalances", format.count(tally.sum("rebalances_total"))],
      ["Mean commit", commits > 0 ? format.duration((1000 * tally.sum("commit_duration_seconds_sum")) / commits) : "–"],
      ["Memory", memory.join(" of ")],
    ]),
    tasks.length > 0 ? taskTable(tasks, tally) : nothing("It has no tasks."),
    open.length > 0 && restoreTable(open),
  );
}

/** @param {Task[]} tasks @param {Tally} tally */
function taskTable(tasks, tally) {
  const lags = new Map(tally.all("lag_records").map((it) => [`${it.labels.topic}-${it.labels.partition}`, it.value]));
  /** @param {Task} task */
  const lag = ({ role, inputs }) => {
    const known = inputs.flatMap((input) => lags.get(input) ?? []);
    return role === "active" && known.length > 0 ? format.count(known.reduce((sum, it) => sum + it)) : "–";
  };
  const sorted = tasks.toSorted((a, b) => NATURAL.compare(a.role, b.role) || NATURAL.compare(a.id, b.id));
  return table("Tasks", sorted, [
    { title: "Task", cell: (it) => it.id },
    { title: "Role", cell: (it) => badge(it.role, LEVELS[it.role] ?? "warning") },
    { title: "Thread", cell: (it) => String(it.thread ?? "–") },
    { title: "Inputs", cell: (it) => it.inputs.join(", "), class: "wide" },
    { title: "Stream time", cell: (it) => (it.stream_time === null ? "–" : moment(it.stream_time)) },
    { title: "Lag", cell: lag, class: "number" },
  ]);
}

/** @param {Restore[]} restores */
function restoreTable(restores) {
  /** @param {Restore} it */
  const progress = (it) => {
    const bar = html("progress", { value: restored([it]), "aria-label": `${it.store}, partition ${it.partition}` });
    return html("span", { class: "progress" }, bar, format.percent(restored([it])));
  };
  /** @param {Restore} it */
  const timeLeft = ({ offset, end_offset, time_left_ms }) => {
    if (offset >= end_offset) return "done";
    return time_left_ms === null ? "not known yet" : format.duration(Math.max(1000, time_left_ms));
  };
  const sorted = restores.toSorted((a, b) => NATURAL.compare(a.store, b.store) || a.partition - b.partition);
  return table("Restores", sorted, [
    { title: "Restoring", cell: (it) => it.store },
    { title: "Partition", cell: (it) => String(it.partition) },
    { title: "For", cell: (it) => (it.is_standby ? "a standby" : "a waiting task") },
    { title: "Progress", cell: progress, class: "wide" },
    { title: "Records left", cell: (it) => format.count(Math.max(0, it.end_offset - it.offset)), class: "number" },
    { title: "Time left", cell: timeLeft, class: "number" },
  ]);
}
