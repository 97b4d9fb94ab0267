import assert from "node:assert/strict";
import { test } from "node:test";
import { freeAddress, many, run } from "./support/application.js";
import { box, cells, eventually, open, shows } from "./support/browser.js";

test("no input, then output, then a pause, are each told apart", async (t) => {
  const application = await run(t, "three");
  const page = await open(t, application);
  await shows(page.locator("#diagnosis"), /No outputNothing reached “done”.*No input on “commands”/s);
  await shows(box(page, "topic", "commands"), /No input/);

  application.feed("commands");
  await shows(page.locator("#verdict"), /Output is flowing/);
  await shows(page.locator("#findings li, .flag"), /^$/);
  await eventually(async () => assert.equal(await page.locator(".link.busy").count(), 4));

  application.tell("pause");
  await shows(page.locator("#findings li strong"), /^The application is paused\n“commands” is not being read/);
  await shows(box(page, "topic", "commands"), /lag \d+.*Stops here/);
  await shows(page.locator("#lag .legend"), /^commands[1-9]/);
  await shows(page.locator("#verdict"), /Output has stopped|No output/);
  application.tell("resume");
  await shows(page.locator("#verdict"), /Output is flowing/);
});

test("each operator that gives nothing is marked, with its own reason", async (t) => {
  const application = await run(t, "dead-ends");
  for (const topic of ["working", "unwanted", "strangers", "readings", "updates", "questions"]) application.feed(topic);
  const page = await open(t, application);
  const findings = page.locator("#findings");
  await shows(findings, /“picky” lets nothing through/);
  await shows(findings, /“lookup” matches nothing[^“]*The table “known” is empty/);
  await shows(findings, /The join “lookup” misses 100% of the time/);
  await shows(findings, /“daily” is holding its results[^“]*Stream time is /);
  await shows(findings, /“calm” is waiting for stream time/);
  await shows(findings, /“ask” has no call that succeeds/);
  await shows(findings, /The calls of “ask” are failing/);

  await eventually(async () => {
    const marked = await page.locator(".box.operator:has(.flag) .name").allTextContents();
    assert.deepEqual(marked.sort(), ["ask", "calm", "daily", "lookup", "picky"]);
  });
});

test("records that stopped before the page was opened are still found", async (t) => {
  const application = await run(t, "dead-ends");
  application.send("unwanted", many(7, "value"));
  await eventually(async () => {
    const metrics = await (await fetch(new URL("../metrics", application.url))).text();
    assert.match(metrics, /operator="picky".* 7$/m);
  });
  const page = await open(t, application);
  await shows(
    page.locator("#findings li").first(),
    /“picky” lets nothing through 7 records entered it since the start/,
  );
});

test("a slow operator shows as a growing lag", async (t) => {
  const application = await run(t, "three");
  application.feed("commands", 100, "dawdle");
  const page = await open(t, application);
  await shows(page.locator("#findings"), /The lag of “commands” is growing/);
});

test("a stuck thread is reported, and so is one that keeps failing", async (t) => {
  const application = await run(t, "three", { "thread.stuck.ms": 1000 });
  const page = await open(t, application);
  application.send("commands", [["key", "wait"]]);
  await shows(page.locator("#findings li").first(), new RegExp(`${application.server} is not live`));
  application.tell("allow", 1000);
  application.send("commands", [["key", "fail"]]);
  await shows(page.locator("#findings"), /Stream threads are failing.*it was told to fail/);
});

test("a broker that has gone is reported", async (t) => {
  const broker = await freeAddress();
  const host = await run(t, "rows", { "embedded.listen": broker });
  const page = await open(t, await run(t, "three", { "bootstrap.servers": broker }));
  await shows(page.locator("#findings"), /No input/);
  await host.stop();
  await shows(page.locator("#findings"), /A broker cannot be reached/);
  await eventually(async () => assert.doesNotMatch(await page.locator("#findings").innerText(), /No input/));
});

test("two instances show their tasks and standbys, their counts are summed, and a dead one is named", async (t) => {
  const broker = await freeAddress();
  const settings = { "num.standby.replicas": 1, "session.timeout.ms": 300_000 };
  const first = await run(t, "restoring", { ...settings, "embedded.listen": broker });
  const second = await run(t, "restoring", { ...settings, "bootstrap.servers": broker });
  for (const instance of [first, second]) instance.tell("allow", 1e6);
  const page = await open(t, first, "#instances");
  const card = (/** @type {typeof first} */ { server }) => page.getByRole("region", { name: server, exact: true });
  await eventually(async () => {
    const [here, there] = await Promise.all(
      [first, second].map(async (it) => (await cells(card(it), "Tasks")).map((row) => row.slice(0, 2).join(" "))),
    );
    assert.deepEqual([here, there].sort(), [
      ["0_0 active", "0_1 standby"],
      ["0_1 active", "0_0 standby"],
    ]);
  });
  await shows(card(first).locator(".badges"), /^This instanceRunning$/);

  first.send("seeds", many(50, "x"));
  await page.getByRole("link", { name: "Overview" }).click();
  await box(page, "topic", "seeds").click();
  await shows(page.locator("#inspector"), /Read.* · 50 in all/);

  await second.stop();
  await shows(page.locator("#findings"), new RegExp(`${second.server} does not answer`));
  await page.locator("#findings").getByRole("link", { name: "Instances" }).first().click();
  await shows(card(second), /No answer/);
});

test("a restore shows its progress and the time left", async (t) => {
  const application = await run(t, "restoring", { "memory.max.bytes": 8 << 20, "session.timeout.ms": 6000 });
  application.tell("allow", 1e6);
  application.send("seeds", many(3000, "x"));
  const page = await open(t, application, "#overview?at=topic:seeds");
  await shows(page.locator("#inspector"), /3,000 in all/);
  await application.close();

  await application.start();
  await shows(page.locator("#findings"), /Restoring state/);
  await eventually(async () => {
    await page.waitForResponse(/\/status$/);
    const findings = await page.locator("#findings").innerText();
    if (!/left/.test(findings)) application.tell("allow", 1);
    assert.match(findings, /Restoring state: \d+%, about \d+ (s|min).* left.*“bulk”/);
  });
  await page.getByRole("link", { name: "Instances" }).first().click();
  await eventually(async () => {
    const rows = (await cells(page, "Restores")).map((row) => row.join("|"));
    assert.match(rows.join("\n"), /^bulk\|\d\|a waiting task\|[1-9]\d?%\|[\d,]+\|\d+ (s|min)/m);
  });
  application.tell("allow", 1e6);
  await shows(page.locator("#instances .badges"), /Running/);
  await eventually(async () => assert.deepEqual(await cells(page, "Restores"), []));
});
