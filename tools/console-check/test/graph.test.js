import assert from "node:assert/strict";
import { test } from "node:test";
import { many, run } from "./support/application.js";
import { box, open, shows } from "./support/browser.js";

test("three operators are drawn in a line, and can be walked with the keyboard", async (t) => {
  const application = await run(t, "three");
  const page = await open(t, application);
  await shows(page.locator(".box .name"), /^commands\nsource-0\nobey\nsink-2\ndone$/);
  assert.equal(await page.locator(".link").count(), 4);
  assert.equal(await page.locator(".link.busy").count(), 0);
  application.send("commands", many(1234, "go"));

  await page.locator('.box[tabindex="0"]').focus();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await shows(page.locator("#inspector"), /^obey.*In.* · 1,234 in allOut.* · 1,234 in all/);
  await page.waitForResponse(/\/status$/);
  await shows(page.locator(":focus"), /^obey/);
  await page.keyboard.press("Tab");
  assert.equal(await page.locator("#graph :focus").count(), 0);
});

test("sixty operators are all legible, and the one at which records stop is marked", async (t) => {
  const application = await run(t, "sixty");
  for (const table of ["accounts", "limits"]) application.send(table, many(20, "row"));
  for (const topic of ["card-payments", "bank-payments", "wallet-payments", "refunds", "claims", "logins"])
    application.feed(topic);
  const page = await open(t, application);
  await shows(box(page, "operator", "suspicious"), /Stops here/);
  await shows(page.locator(".box:has(.flag) .name"), /^suspicious$/);
  await shows(page.locator("#verdict"), /Some outputs are silentNothing reached “alerts” in/);
  assert.equal(await page.locator(".box.operator").count(), 60);

  const boxes = await page.locator(".box").evaluateAll((all) =>
    all.map((it) => {
      const { left, right, top, bottom } = it.getBoundingClientRect();
      const frame = it.closest(".part")?.getBoundingClientRect();
      return {
        name: it.textContent,
        left,
        right,
        top,
        bottom,
        isInside: !!frame && left >= frame.left && right <= frame.right,
      };
    }),
  );
  for (const a of boxes) {
    assert.ok(a.isInside && a.right - a.left >= 128, `${a.name} is cut off or tiny`);
    const others = boxes.filter(
      (b) => b !== a && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom,
    );
    assert.deepEqual(others, [], `${a.name} overlaps`);
  }
});
