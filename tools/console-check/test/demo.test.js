import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { after, before, test } from "node:test";
import { Application, freeAddress, run } from "./support/application.js";
import { box, cells, eventually, open, shows } from "./support/browser.js";

const RATE = /^[1-9][\d.]*K?\/s$/;
const demo = new Application("demo");
before(() => demo.start());
after(() => demo.remove());

test("the overview has a verdict, the demo's faults, rates and charts", async (t) => {
  const page = await open(t, demo);
  await shows(page.locator("#verdict"), /Output is flowing.*“sales” and “revenue-by-city”/);
  assert.equal(await page.title(), "shop · Vltava");
  await shows(page.locator("#findings"), /The join “with-customer” misses \d+% of the time.*no row.*guest-/);
  await shows(page.locator("#findings"), /Records arrive too late/);
  await shows(page.locator("#findings"), /dead letters.*cannot sell a quantity/);
  await shows(box(page, "operator", "validate").locator(".rate"), RATE);
  await shows(box(page, "topic", "revenue-by-city").locator(".rate"), RATE);
  assert.deepEqual((await page.locator(".box.store .name").allTextContents()).sort(), [
    "customers",
    "revenue",
    "spent",
  ]);

  await shows(page.locator("#throughput .legend"), /^Read[1-9][\d.]*K?\/sWritten[1-9][\d.]*K?\/s$/);
  await shows(page.locator("#lag .legend"), /customers\d+orders\d+shop-revenue-repartition\d+/);
  for (const chart of ["#throughput", "#lag"]) {
    const line = page.locator(`${chart} .line`).first();
    await eventually(async () => assert.match((await line.getAttribute("d")) ?? "", /^M[\d. ]+h0(L[\d. ]+h0){3}/));
  }
  await page.locator("#throughput svg").hover();
  await shows(page.locator("#throughput text"), /^\d\d:\d\d:\d\d$/m);
});

test("a finding leads to its operator, and a store in the graph to its rows", async (t) => {
  const page = await open(t, demo);
  await page.getByRole("listitem").filter({ hasText: "The join" }).getByRole("link", { name: "Show in graph" }).click();
  await shows(page.locator("#inspector"), /with-customer.*Matches[\d.]+K?\/s.*Misses[\d.]+\/s/);
  await shows(page.locator(":focus"), /^with-customer/);
  await box(page, "store", "spent").click();
  await page.getByRole("link", { name: "Browse" }).click();
  await shows(page.locator("#store-name"), /^spent$/);
  await shows(page.locator("#rows td"), /^"[a-z]+\.[a-z]+"\n\d+$/m);
});

test("the records page has join misses, late records and dead letters, and can hold still", async (t) => {
  const page = await open(t, demo, "#records");
  /** @param {string} name @param {RegExp} row */
  const hasRow = (name, row) =>
    eventually(async () => assert.match((await cells(page, name)).map((it) => it.join("|")).join("\n"), row));
  await hasRow("Join misses", /guest-\d+"?\|with-customer\|no row\|orders · \d · \d+$/m);
  await hasRow("Late records", /\|\d+ (s|min).*\|shop-revenue-repartition · \d · \d+$/m);
  await hasRow("Dead letters", /\|in `validate`: cannot sell a quantity of -?\d\|orders · \d · \d+$/m);

  await page.getByLabel("Hold still").check();
  const held = await cells(page, "Join misses");
  for (let statuses = 0; statuses < 4; statuses++) await page.waitForResponse(/\/status$/);
  assert.deepEqual(await cells(page, "Join misses"), held);
  await page.getByLabel("Hold still").uncheck();
  await eventually(async () => assert.notDeepEqual(await cells(page, "Join misses"), held));
});

test("the theme follows the system until one is chosen", async (t) => {
  const page = await open(t, demo, "", { colorScheme: "dark" });
  const isDark = () =>
    page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.documentElement).backgroundColor)) < 128);
  assert.equal(await isDark(), true);
  await page.getByLabel("Theme").selectOption("light");
  await page.reload();
  assert.equal(await isDark(), false);
});

test("no page is wider than a phone", async (t) => {
  const page = await open(t, demo, "", { viewport: { width: 390, height: 800 } });
  for (const [name, content] of Object.entries({ Overview: ".box", Instances: "td", Stores: "td", Records: "td" })) {
    await page.getByRole("navigation", { name: "Pages" }).getByRole("link", { name }).click();
    await page.locator(`#${name.toLowerCase()}-page ${content}`).first().waitFor();
    assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= 390, name);
  }
});

test("the demo ends cleanly on SIGTERM, and leaves no files", async (t) => {
  const own = await run(t, "demo");
  await eventually(async () => assert.equal((await fetch(new URL("../ready", own.url))).status, 200));
  assert.equal(readdirSync(own.dir).length, 1);
  assert.equal(await own.stop("SIGTERM"), 0);
  assert.deepEqual(readdirSync(own.dir), []);
});

test("the demo takes its broker and its directory from the environment, and then needs no other", async (t) => {
  const broker = await freeAddress();
  const host = await run(t, "three", { "embedded.listen": broker });
  const own = await run(t, "demo", { "bootstrap.servers": broker, "state.dir": `${host.dir}/demo` });
  await shows((await open(t, own)).locator("#verdict"), /Output is flowing/);
  assert.ok(existsSync(`${host.dir}/demo/shop/lock`));
  assert.deepEqual(readdirSync(own.dir), []);
  assert.equal(await own.stop("SIGTERM"), 0);
});
