// Reads a store's rows, a page at a time.

import { get } from "./api.js";
import { field, parse } from "./exact.js";

/** @import { Exact } from "./exact.js" */

/**
 * @typedef {{ name: string, kind: "table" | "windows" | "versions" }} Store
 * @typedef {{ rows: Exact[], next: string | null }} Page
 */

export const PAGE_ROWS = 25;
/** The server may give short or empty pages. So many are asked for before one is shown as it is. */
const MOST_REQUESTS = 20;

/** @returns {Promise<Store[]>} */
export async function listStores() {
  return JSON.parse(await get("stores")).stores;
}

/** @param {string} store @param {Record<string, string>} query @param {string | null} cursor @returns {Promise<Page>} */
export async function readPage(store, query, cursor) {
  const route = `stores/${encodeURIComponent(store)}/keys`;
  /** @type {Page} */
  const page = { rows: [], next: cursor };
  for (let requests = 0; requests < MOST_REQUESTS; requests++) {
    const limit = String(PAGE_ROWS - page.rows.length);
    const answer = parse(await get(route, { ...query, limit, ...(page.next !== null && { cursor: page.next }) }));
    const [rows, next] = [field(answer, "rows"), field(answer, "next")];
    if (Array.isArray(rows)) page.rows.push(...rows);
    page.next = typeof next === "string" ? next : null;
    if (page.next === null || page.rows.length >= PAGE_ROWS) break;
  }
  return page;
}
