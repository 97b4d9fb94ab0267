import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { Application, many } from "./support/application.js";
import { box, cells, eventually, open, shows } from "./support/browser.js";

/** @import { Page } from "playwright-core" */

const MARKUP = "<img src=x onerror=alert(1)><b>bold</b>";
const AWKWARD = ["", "..", "a/b?c#d&e=%41+f"];
/** 05:30 in the browser's time zone. */
const EPOCH = Date.UTC(2024, 0, 1);
const MINUTE = 60_000;

const application = new Application("rows", {
  "processing.exception.handler": "dead_letter",
  "errors.dead.letter.queue.topic.name": "dead-letters",
});

before(async () => {
  await application.start();
  /** @type {(key: string, value: string, minutes?: number) => [string, string, number]} */
  const at = (key, value, minutes = 0) => [key, value, EPOCH + minutes * MINUTE];
  const odd = [at(MARKUP, `<script>alert(2)</script>\u202e`), ...AWKWARD.map((key) => at(key, `of ${key}`))];
  application.send("notes", [
    ...many(60, "note").map(([key, value]) => at(key, value)),
    ...odd,
    at("long", "x".repeat(5000)),
  ]);
  application.send("numbers", [at("9007199254740993", "-9223372036854775807")]);
  application.send("prices", [at("tea", "10"), at("tea", "12", 10), at("tea", "15", 20), at("milk", "3")]);
  const stranger = `${MARKUP}?`;
  application.send("visits", [at("k001", ""), at("k001", ""), at("k002", ""), at("k001", "", 1), at("k001", "", 2)]);
  application.send("visits", [at(stranger, "", 5), at(stranger, MARKUP, 5)]);

  // Queries see committed state, and the tests do not search again.
  for (const [store, count] of Object.entries({ notes: 65, numbers: 1, prices: 4, visits: 5 })) {
    await eventually(async () => {
      const route = `../stores/${store}/keys${store === "prices" ? "?since=0" : ""}`;
      const { rows } = await (await fetch(new URL(route, application.url))).json();
      assert.equal(rows.length, count, store);
    });
  }
});
after(() => application.remove());

/** Waits until the rows' first columns are these. @param {Page} page @param {string[][]} expected */
function hasRows(page, expected) {
  return eventually(async () => {
    const rows = await cells(page, "Rows");
    assert.deepEqual(
      rows.map((row) => row.slice(0, expected[0]?.length)),
      expected,
    );
  });
}

/** @param {number} from @param {number} to */
function keys(from, to) {
  return many(to, "")
    .slice(from)
    .map(([key]) => [`"${key}"`]);
}

/** @param {Page} page @param {string} by @param {Record<string, string>} fields */
async function search(page, by, fields) {
  await page.getByLabel("Find by").selectOption(by);
  for (const [name, value] of Object.entries(fields)) await page.locator(`#${name}`).fill(value);
  await page.getByRole("button", { name: "Search" }).click();
}

test("a prefix is paged forwards, backwards and in reverse", async (t) => {
  const page = await open(t, application, "#stores?store=notes");
  await search(page, "prefix", { prefix: "k0" });
  await hasRows(page, keys(0, 25));
  const [previous, next] = [page.locator("#previous"), page.locator("#next")];
  assert.equal(await previous.isDisabled(), true);
  await next.click();
  await hasRows(page, keys(25, 50));
  await next.click();
  await hasRows(page, keys(50, 60));
  assert.equal(await next.isDisabled(), true);
  await previous.click();
  await hasRows(page, keys(25, 50));
  await shows(page.locator("#page-number"), /^Page 2$/);

  await page.getByLabel("Reverse").check();
  await search(page, "prefix", {});
  await hasRows(page, keys(35, 60).reverse());
});

test("keys and ranges are found, and a search outlasts a reload", async (t) => {
  const page = await open(t, application, "#stores?store=notes");
  for (const key of AWKWARD) {
    await search(page, "key", { key });
    await hasRows(page, [[`"${key}"`, `"of ${key}"`, "2024-01-01 05:30:00"]]);
  }
  await search(page, "key", { key: "nobody" });
  await shows(page.locator("#rows"), /^No rows\.$/);
  await search(page, "key", { key: "long" });
  await shows(page.locator("#rows summary"), /^"x{79}… 5,002 characters$/);
  await search(page, "range", { from: "k010", to: "k012x" });
  await hasRows(page, keys(10, 13));
  await page.reload();
  await hasRows(page, keys(10, 13));
  assert.equal(await page.locator("#to").inputValue(), "k012x");
});

test("large integers keep every digit, and a key that will not parse is explained", async (t) => {
  const page = await open(t, application, "#stores?store=numbers");
  await hasRows(page, [["9007199254740993", "-9223372036854775807"]]);
  await search(page, "key", { key: "seven" });
  await shows(page.locator("#rows"), /not a key of this store/);
  await search(page, "key", { key: "9007199254740993" });
  await hasRows(page, [["9007199254740993", "-9223372036854775807"]]);
});

test("a key's windows are listed, and can be limited in time", async (t) => {
  const page = await open(t, application, "#stores?store=visits");
  await page.getByRole("link", { name: '"k001"' }).first().click();
  const windows = [
    ['"k001"', "2", "2024-01-01 05:30:00", "2024-01-01 05:31:00"],
    ['"k001"', "1", "2024-01-01 05:31:00", "2024-01-01 05:32:00"],
    ['"k001"', "1", "2024-01-01 05:32:00", "2024-01-01 05:33:00"],
  ];
  await hasRows(page, windows);
  await search(page, "key", { since: "2024-01-01T05:31" });
  await hasRows(page, windows.slice(1));
  assert.equal(await page.locator("#since").inputValue(), "2024-01-01T05:31");
});

test("a key's versions are listed, and one can be read as of a time", async (t) => {
  const page = await open(t, application, "#stores?store=prices&key=tea");
  const versions = [
    ['"tea"', '"10"', "2024-01-01 05:30:00", "2024-01-01 05:40:00"],
    ['"tea"', '"12"', "2024-01-01 05:40:00", "2024-01-01 05:50:00"],
    ['"tea"', '"15"', "2024-01-01 05:50:00", "current"],
  ];
  await hasRows(page, versions);
  await search(page, "key", { as_of: "2024-01-01T05:45" });
  await hasRows(page, versions.slice(1, 2));
  await search(page, "key", { as_of: "2024-01-01T05:00" });
  await shows(page.locator("#rows"), /^No rows\.$/);
});

test("markup in keys, values, names, errors and the address stays text", async (t) => {
  const page = await open(t, application, `#stores?store=notes&prefix=${encodeURIComponent("<")}`);
  await hasRows(page, [[`"${MARKUP}"`, '"<script>alert(2)</script>\\u202e"']]);

  await page.goto(`${application.url}#stores?store=${encodeURIComponent(MARKUP)}`);
  await eventually(async () =>
    assert.equal(await page.locator("#no-store").textContent(), `No store named “${MARKUP}” is exposed.`),
  );

  await page.getByRole("link", { name: "Records", exact: true }).click();
  for (const name of ["Join misses", "Dead letters"]) {
    await eventually(async () =>
      assert.ok(
        (await cells(page, name)).some(([, key]) => key?.includes(`${MARKUP}?`)),
        name,
      ),
    );
  }
  assert.equal((await cells(page, "Dead letters"))[0]?.[2], `in \`<img src=operator>\`: ${MARKUP}`);

  await page.getByRole("link", { name: "Overview" }).click();
  await box(page, "operator", "<img src=operator>").click();
  await shows(page.locator("#inspector h2"), /^<img src=operator>$/);
  await shows(page.locator("#findings"), /One error: in `<img src=operator>`: <img src=x/);
  assert.equal(await page.locator("main img, main script, main :not(.legend li) > b").count(), 0);
});
