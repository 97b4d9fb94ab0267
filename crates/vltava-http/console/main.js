// Asks for the status every second, and shows it on the page that the address names.

import { Failure, get } from "./api.js";
import { byId, update } from "./dom.js";
import * as format from "./format.js";
import { History } from "./history.js";
import { showInstances } from "./instances.js";
import { showOverview } from "./overview.js";
import { showRecords } from "./records.js";
import { current } from "./route.js";
import { listStores } from "./rows.js";
import { showStores } from "./stores.js";
import { offerThemes } from "./theme.js";
import { askForToken } from "./token.js";
import { Topology } from "./topology.js";

/**
 * All that the pages show.
 *
 * @typedef {object} Scene
 * @property {import("./status.js").Status} status
 * @property {Topology} topology
 * @property {History} history
 * @property {import("./rows.js").Store[]} stores
 * @property {boolean} isStale Whether the last request failed, so that the status is an older one.
 */

const INTERVAL_MS = 1000;

/** @type {Map<string, (scene: Scene, hasMoved: boolean) => void>} */
const PAGES = new Map([
  ["overview", showOverview],
  ["instances", showInstances],
  ["stores", showStores],
  ["records", showRecords],
]);

/** @type {Scene | undefined} */
let scene;
/** The address that was last shown. @type {string | undefined} */
let shown;

function show() {
  const page = PAGES.has(current().page) ? current().page : "overview";
  for (const name of PAGES.keys()) {
    byId(`${name}-page`, HTMLElement).hidden = !scene || name !== page;
    byId(`${name}-link`, HTMLElement).ariaCurrent = name === page ? "page" : null;
  }
  if (!scene) return;
  document.title = `${scene.status.application} · Vltava`;
  update(byId("application", HTMLElement), scene.status.application);
  PAGES.get(page)?.(scene, shown !== location.hash);
  shown = location.hash;
}

/** @param {"good" | "warning" | "problem"} level @param {string} state @param {string} [outage] */
function showConnection(level, state, outage) {
  const connection = byId("connection", HTMLElement);
  connection.className = level;
  update(connection, state);
  update(byId("outage", HTMLElement), outage);
  document.body.classList.toggle("stale", outage !== undefined);
}

async function refresh() {
  /** @type {import("./status.js").Status} */
  const status = JSON.parse(await get("status"));
  const at = Date.now();
  const outline = (/** @type {typeof status} */ it) => JSON.stringify([it.application, it.topology]);
  // Another version of the application may have started, whose operators have other numbers.
  const same = scene && outline(scene.status) === outline(status) ? scene : undefined;
  const stores = same && !same.isStale ? same.stores : await listStores();
  const history = same?.history ?? new History();
  history.add(status, at);
  scene = {
    status,
    topology: same?.topology ?? new Topology(status.application, status.topology),
    history,
    stores,
    isStale: false,
  };
}

async function watch() {
  for (;;) {
    try {
      await refresh();
      showConnection("good", "Live");
    } catch (error) {
      scene?.history.interrupt();
      if (scene) scene.isStale = true;
      if (error instanceof Failure && error.code === "unauthorized") {
        showConnection("warning", "Locked");
        await askForToken();
        shown = undefined;
        continue;
      }
      const cause = error instanceof Failure ? format.sentence(error.message) : "Its answer could not be read.";
      const age = scene ? ` What is shown is from ${format.clock(scene.history.at)}.` : "";
      showConnection("problem", "No answer", `Cannot reach the application. ${cause}${age} Trying again every second.`);
    }
    // In a task of its own, so that a fault in one page does not end the watch.
    queueMicrotask(show);
    await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS));
  }
}

offerThemes();
addEventListener("hashchange", show);
show();
await watch();
