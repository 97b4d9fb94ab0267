// Builds and runs the real applications that the console is tested on: the demo and the fixture.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

/** @typedef {[key: string, value: string, timestamp?: number]} Input */

const ROOT = fileURLToPath(new URL("../../../..", import.meta.url));
const FEED_MS = 200;

/** Each example's executable. @type {Map<string, string>} */
const programs = new Map();

/** @param {string} example */
function program(example) {
  if (programs.size === 0) {
    const examples = ["--example", "demo", "--example", "console_fixture"];
    const command = [
      "build",
      "--quiet",
      "--package",
      "vltava-http",
      ...examples,
      "--message-format=json-render-diagnostics",
    ];
    const output = execFileSync("cargo", command, {
      cwd: ROOT,
      encoding: "utf8",
      maxBuffer: Infinity,
      stdio: ["ignore", "pipe", "inherit"],
    });
    for (const line of output.trim().split("\n")) {
      const { target, executable } = JSON.parse(line);
      if (executable) programs.set(target.name, executable);
    }
  }
  const path = programs.get(example);
  if (!path) throw new Error(`cargo did not build ${example}`);
  return path;
}

/** An address on loopback that is free now. */
export async function freeAddress() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  await once(server.close(), "close");
  return `127.0.0.1:${port}`;
}

export class Application {
  /** The console's address. */
  url = "";
  /** Its temporary directory. */
  dir = mkdtempSync(join(tmpdir(), "console-check-"));
  #name;
  #settings;
  /** @type {import("node:child_process").ChildProcessByStdio<import("node:stream").Writable, import("node:stream").Readable, null> | undefined} */
  #process;
  /** @type {NodeJS.Timeout[]} */
  #feeds = [];

  /** @param {string} name `demo`, or one of the fixture's topologies. @param {Record<string, string | number>} [settings] */
  constructor(name, settings = {}) {
    this.#name = name;
    const places = { "bootstrap.servers": `embedded:${this.dir}/broker`, "state.dir": `${this.dir}/state` };
    this.#settings = { "application.server": "127.0.0.1:0", ...(name !== "demo" && places), ...settings };
  }

  /** `host:port`. */
  get server() {
    return new URL(this.url).host;
  }

  /** Starts it, or starts it again at the same address. */
  async start() {
    const settings = Object.entries({ ...this.#settings, ...(this.url && { "application.server": this.server }) });
    const variables = settings.map(([key, value]) => [
      `VLTAVA_${key.replaceAll(".", "_").toUpperCase()}`,
      String(value),
    ]);
    const [path, ...rest] = this.#name === "demo" ? [program("demo")] : [program("console_fixture"), this.#name];
    const env = { TMPDIR: this.dir, ...Object.fromEntries(variables) };
    const child = (this.#process = spawn(String(path), rest, { env, stdio: ["pipe", "pipe", "inherit"] }));
    // A feed may write to it as it is killed.
    child.stdin.on("error", () => {});
    for await (const line of createInterface(child.stdout)) {
      const [url] = /http:\S+/.exec(line) ?? [];
      if (!url) continue;
      this.url = url;
      return this;
    }
    throw new Error(`${this.#name} ended without printing its address`);
  }

  /** Gives the fixture a command. @param {...unknown} command */
  tell(...command) {
    this.#process?.stdin.write(`${JSON.stringify(command)}\n`);
  }

  /** @param {string} topic @param {Input[]} records */
  send(topic, records) {
    this.tell(
      "send",
      topic,
      records.map(([key, value, timestamp = Date.now()]) => [key, value, timestamp]),
    );
  }

  /** Sends some records with different keys five times a second. @param {string} topic @param {number} [count] @param {string} [value] */
  feed(topic, count = 4, value = "value") {
    this.#feeds.push(setInterval(() => this.send(topic, many(count, value)), FEED_MS));
  }

  /** Its exit code. @param {NodeJS.Signals} [signal] */
  async stop(signal = "SIGKILL") {
    this.#feeds.splice(0).forEach(clearInterval);
    const child = this.#process;
    if (child && child.exitCode === null && child.signalCode === null) {
      child.kill(signal);
      await once(child, "exit");
    }
    return child?.exitCode;
  }

  /** Has the fixture commit and close. */
  async close() {
    if (this.#process) await once(this.#process.stdin.end() && this.#process, "exit");
  }

  async remove() {
    await this.stop();
    rmSync(this.dir, { recursive: true, force: true });
  }
}

/** Records with the keys `k000`, `k001` and so on. @param {number} count @param {string} value @returns {Input[]} */
export function many(count, value) {
  return Array.from({ length: count }, (_, index) => [`k${String(index).padStart(3, "0")}`, value]);
}

/**
 * Starts an application that lasts as long as a test.
 *
 * @param {import("node:test").TestContext} test @param {ConstructorParameters<typeof Application>} options
 */
export function run(test, ...options) {
  const application = new Application(...options);
  test.after(() => application.remove());
  return application.start();
}
