// Opens the console in headless Chromium. Any test fails if its page throws, breaks its policy or reaches outside.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";
import { chromium } from "playwright-core";

/** @import { Browser, BrowserContextOptions, Locator, Page } from "playwright-core" */

/** How long a condition may take to come true. It is reached only when a test fails. */
const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 120_000);

/** @type {Promise<Browser> | undefined} */
let browser;
after(async () => (await browser)?.close());

function launch() {
  const dirs = (process.env.PATH ?? "").split(delimiter);
  const onPath = ["chromium", "chromium-browser"].flatMap((name) => dirs.map((dir) => join(dir, name)));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!executablePath) throw new Error("there is no chromium on PATH; install it, or set CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/**
 * @param {import("node:test").TestContext} test
 * @param {{ url: string }} application
 * @param {string} [fragment]
 * @param {BrowserContextOptions} [options]
 */
export async function open(test, { url }, fragment = "", options = {}) {
  browser ??= launch();
  const context = await (
    await browser
  ).newContext({
    viewport: { width: 1440, height: 900 },
    timezoneId: "Asia/Kolkata",
    ...options,
  });
  context.setDefaultTimeout(PATIENCE_MS);
  /** @type {string[]} */
  const offences = [];

  test.after(async () => {
    await context.close();
    assert.deepEqual(offences, []);
  });
  await context.route(
    (wanted) => wanted.origin !== new URL(url).origin,
    (route) => {
      offences.push(`a request for ${route.request().url()}`);
      return route.abort();
    },
  );
  await context.exposeFunction("reportViolation", (/** @type {string} */ what) =>
    offences.push(`a violation of ${what}`),
  );
  await context.addInitScript(
    `addEventListener("securitypolicyviolation", (it) => reportViolation(it.violatedDirective))`,
  );
  const page = await context.newPage();
  page.on("pageerror", (error) => offences.push(String(error.stack)));
  page.on("response", (response) => {
    const isFile = response.url().startsWith(url);
    if (isFile && !response.ok()) offences.push(`${response.status()} for ${response.url()}`);
  });
  await page.goto(url + fragment);
  return page;
}

/** Tries some assertions until they hold. @param {() => Promise<unknown>} check */
export async function eventually(check) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await setTimeout(100);
  }
}

/** Waits until an element is shown with a text. @param {Locator} locator @param {RegExp} pattern */
export function shows(locator, pattern) {
  return eventually(async () =>
    assert.match((await locator.filter({ visible: true }).allTextContents()).join("\n"), pattern),
  );
}

/** The text of each cell in a table's body. @param {Page | Locator} within @param {string} name */
export function cells(within, name) {
  const rows = within.getByRole("table", { name, exact: true }).locator("tbody tr");
  return rows.evaluateAll((all) => all.map((row) => [...row.children].map((cell) => cell.textContent ?? "")));
}

/** The boxes in the graph that have a name. @param {Page} page @param {"operator" | "topic" | "store"} shape @param {string} name */
export function box(page, shape, name) {
  return page.locator(`.box.${shape}`).and(page.getByTitle(name, { exact: true }));
}
