import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, get } from "node:http";
import { test } from "node:test";
import { Application, run } from "./support/application.js";
import { box, eventually, open, shows } from "./support/browser.js";

test("the token is asked for, refused if wrong, kept for the tab and forgotten on request", async (t) => {
  const page = await open(t, await run(t, "rows", { "http.token": "first,second" }), "#stores");
  /** @type {string[]} */
  const addresses = [];
  page.on("request", (request) => addresses.push(request.url()));
  const field = page.getByLabel("Bearer token");
  await field.waitFor();
  assert.equal(await page.locator("#token:focus").count(), 1);
  assert.equal(await page.locator("#refusal").textContent(), "");

  await field.fill("wrong");
  await field.press("Enter");
  await shows(page.locator("#refusal"), /refused that token/);
  await field.fill("second");
  await field.press("Enter");
  await shows(page.locator("#store-list"), /notes/);
  await page.reload();
  await shows(page.locator("#store-list"), /notes/);
  assert.deepEqual(
    addresses.filter((it) => it.includes("second")),
    [],
  );

  await page.getByRole("button", { name: "Forget token" }).click();
  await field.waitFor();
  assert.equal(await page.locator("#store-list a").count(), 0);
});

test("an application that goes away is said to have, and is picked up when it is back", async (t) => {
  const application = await run(t, "three", { "session.timeout.ms": 6000 });
  application.feed("commands");
  const page = await open(t, application);
  await shows(page.locator("#verdict"), /Output is flowing/);

  await application.stop();
  await shows(page.locator("#outage"), /Cannot reach the application.*What is shown is from \d\d:/);
  await shows(page.locator("#verdict"), /This instance does not answer/);
  assert.equal(await box(page, "operator", "obey").count(), 1);

  await application.start();
  application.feed("commands");
  await shows(page.locator("#verdict"), /Output is flowing/);
  assert.equal(await page.locator("#outage").textContent(), "");
  // The outage is a gap in the chart.
  const line = page.locator("#throughput .line").first();
  await eventually(async () => assert.match((await line.getAttribute("d")) ?? "", /^M.+M/));
});

test("another topology at the same address replaces the graph and the stores", async (t) => {
  const old = await run(t, "three");
  const successor = new Application("rows", { "application.server": old.server });
  t.after(() => successor.remove());
  const page = await open(t, old, "#stores");
  await shows(page.locator("#no-store"), /exposes no store/);
  await old.stop();
  await successor.start();
  await shows(page.locator("#store-list"), /notes/);
  await page.getByRole("link", { name: "Overview" }).click();
  await box(page, "operator", "noted").waitFor();
  assert.equal(await box(page, "operator", "obey").count(), 0);
});

test("it works behind a proxy that puts it under a path", async (t) => {
  const application = await run(t, "rows");
  const proxy = createServer((request, response) => {
    const path = /^\/apps\/rows(\/.*)/.exec(request.url ?? "")?.[1];
    if (!path) return response.writeHead(404).end();
    const relayed = get(`http://${application.server}${path}`, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    return relayed.on("error", () => response.destroy());
  });
  t.after(() => proxy.close().closeAllConnections());
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (proxy.address());
  const page = await open(t, { url: `http://127.0.0.1:${port}/apps/rows/console/` }, "#stores");
  await shows(page.locator("#store-list"), /notes/);
});
