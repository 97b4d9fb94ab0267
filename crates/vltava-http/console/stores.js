// The store browser. Its search is kept in the address, under the names that the server gives the parameters.

import { Failure } from "./api.js";
import { byId, html, update } from "./dom.js";
import { Digits, field, stringify } from "./exact.js";
import * as format from "./format.js";
import { current, href } from "./route.js";
import { readPage } from "./rows.js";
import { datum, icon, moment, nothing, table } from "./widgets.js";

/** @import { Exact } from "./exact.js" */
/** @import { Scene } from "./main.js" */
/** @import { Store } from "./rows.js" */
/** @import { Column } from "./widgets.js" */

const TEXTS = ["key", "prefix", "from", "to"];
const TIMES = ["since", "until", "as_of"];
/** A longer value is folded. */
const LONG = 240;

/** @type {Record<string, string>} */
const FAILURES = {
  bad_key: "That is not a key of this store",
  in_motion: "The store is moving between instances or being restored, so try again shortly",
  unreachable: "The application does not answer",
};

const form = byId("search", HTMLFormElement);
const match = byId("match", HTMLSelectElement);
const reverse = byId("reverse", HTMLInputElement);
const result = byId("rows", HTMLElement);
const previous = byId("previous", HTMLButtonElement);
const next = byId("next", HTMLButtonElement);
const input = (/** @type {string} */ name) => byId(name, HTMLInputElement);

/** @type {Store | undefined} */
let store;
/** The cursor of each page up to the one that is shown. @type {(string | null)[]} */
let trail = [null];
/** @type {string | null} */
let following = null;
/** Counts the searches, so that a slow answer does not replace a later one. */
let searches = 0;

match.addEventListener("change", showFields);
previous.addEventListener("click", () => trail.length > 1 && load(trail.slice(0, -1)));
next.addEventListener("click", () => following !== null && load([...trail, following]));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  const address = href("stores", { store: store?.name ?? "", ...readForm() });
  if (address === location.hash) load([null]);
  else location.hash = address;
});

/** @param {Scene} scene @param {boolean} hasMoved */
export function showStores({ stores }, hasMoved) {
  const { query } = current();
  const name = query.get("store") ?? stores[0]?.name;
  const chosen = stores.find((it) => it.name === name);
  const links = stores.map((it) => {
    const attributes = { href: href("stores", { store: it.name }), "aria-current": it === chosen && "true" };
    return html("a", attributes, icon("store"), html("span", {}, it.name), html("small", {}, it.kind));
  });
  update(byId("store-list", HTMLElement), ...links);
  byId("browser", HTMLElement).hidden = !chosen;
  const lack =
    stores.length === 0
      ? "This application exposes no store. It chooses which to show with Http::expose."
      : `No store named ${format.quoted(name ?? "")} is exposed.`;
  update(byId("no-store", HTMLElement), !chosen && nothing(lack));

  const isAnother = chosen?.name !== store?.name;
  store = chosen;
  if (!store || !(hasMoved || isAnother)) return;
  if (isAnother) update(result);
  update(byId("store-name", HTMLElement), store.name);
  fillForm(query);
  load([null]);
}

/** @param {URLSearchParams} query */
function fillForm(query) {
  const isRange = query.has("from") || query.has("to");
  match.value = query.has("key") ? "key" : isRange ? "range" : "prefix";
  for (const name of TEXTS) input(name).value = query.get(name) ?? "";
  for (const name of TIMES) {
    // The field counts its local time as if it were UTC.
    const ms = Number(query.get(name) ?? NaN);
    input(name).valueAsNumber = ms - new Date(ms).getTimezoneOffset() * 60_000;
  }
  reverse.checked = query.has("reverse");
  showFields();
}

function showFields() {
  const hasTimes = store?.kind !== "table";
  const shown = {
    key: match.value === "key",
    prefix: match.value === "prefix",
    from: match.value === "range",
    to: match.value === "range",
    since: hasTimes,
    until: hasTimes,
    as_of: store?.kind === "versions",
  };
  for (const [name, isShown] of Object.entries(shown)) {
    input(name).disabled = !isShown;
    input(name).closest("label")?.toggleAttribute("hidden", !isShown);
  }
}

function readForm() {
  /** @type {Record<string, string>} */
  const query = reverse.checked ? { reverse: "true" } : {};
  for (const name of [...TEXTS, ...TIMES]) {
    const { value, disabled } = input(name);
    // The empty string is a key like any other.
    if (disabled || (value === "" && name !== "key")) continue;
    query[name] = TIMES.includes(name) ? String(new Date(value).getTime()) : value;
  }
  return query;
}

/** @param {(string | null)[]} cursors */
async function load(cursors) {
  if (!store) return;
  const [search, searched] = [++searches, store];
  const parameters = [...current().query].filter(([name]) => [...TEXTS, ...TIMES, "reverse"].includes(name));
  const query = Object.fromEntries(parameters);
  // Without a time the server gives each key's latest version. Of one key, all are wanted.
  if (searched.kind === "versions" && "key" in query && !("as_of" in query)) query.since ??= "0";
  result.setAttribute("aria-busy", "true");
  let content, cursor;
  try {
    const page = await readPage(searched.name, query, cursors.at(-1) ?? null);
    const lack =
      page.next !== null
        ? "No rows so far. The next page may have some."
        : cursors.length > 1
          ? "No more rows."
          : "No rows.";
    content = page.rows.length > 0 ? table("Rows", page.rows, columns(searched)) : nothing(lack);
    cursor = page.next;
  } catch (error) {
    const what = (error instanceof Failure && FAILURES[error.code]) || "The search failed";
    const text = `${what}. ${format.sentence(error instanceof Error ? error.message : String(error))}`;
    content = html("p", { class: "remark", role: "alert" }, icon("problem"), html("span", {}, text));
  }
  if (search !== searches) return;
  [trail, following] = [cursors, cursor ?? null];
  result.replaceChildren(content);
  result.removeAttribute("aria-busy");
  // A button that is really disabled would lose the focus.
  previous.setAttribute("aria-disabled", String(trail.length === 1));
  next.setAttribute("aria-disabled", String(following === null));
  update(byId("page-number", HTMLElement), `Page ${trail.length}`);
}

/** @param {Store} store @returns {Column<Exact>[]} */
function columns({ name, kind }) {
  /** @type {(title: string, path: string[], otherwise?: string) => Column<Exact>} */
  const time = (title, path, otherwise = "–") => ({
    title,
    cell: (row) => {
      const ms = field(row, ...path);
      if (!(ms instanceof Digits)) return otherwise;
      return Number.isSafeInteger(Number(ms.text)) ? moment(Number(ms.text)) : ms.text;
    },
  });
  /** @param {Exact} row */
  const key = (row) => {
    const key = field(row, "key");
    const address = href("stores", { store: name, key: typeof key === "string" ? key : stringify(key) });
    return kind === "table" ? datum(stringify(key)) : html("a", { href: address }, datum(stringify(key)));
  };
  const times = {
    table: [time("Timestamp", ["timestamp"])],
    windows: [time("Window start", ["window", "start"]), time("Window end", ["window", "end"])],
    versions: [time("Valid from", ["timestamp"]), time("Valid until", ["until"], "current")],
  };
  return [
    { title: "Key", cell: key },
    { title: "Value", cell: (row) => folded(stringify(field(row, "value"))), class: "wide" },
    ...times[kind],
    { title: "Partition", cell: (row) => stringify(field(row, "partition")), class: "number" },
  ];
}

/** @param {string} json */
function folded(json) {
  if (json.length <= LONG) return datum(json);
  const summary = html("summary", {}, datum(`${json.slice(0, LONG / 3)}…`), ` ${format.count(json.length)} characters`);
  return html("details", {}, summary, datum(json));
}
