// The class that users see. index.d.ts is its contract.
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

import { PgbatonError, StartError, UnavailableError, messageOf } from "./errors.js";
import { call, groupPath } from "./http.js";
import { Service } from "./service.js";
import { Child, Remote } from "./source.js";
import { follow, send } from "./tuples.js";

/** @typedef {import("./index.js").Node} Contract */
/** @typedef {import("./index.js").Logger} Logger */
/** @typedef {import("./source.js").Source} Source */

const READY_POLL_MS = 10;

/** @type {Logger} */
const CONSOLE = {
  debug() {},
  info() {},
  warn: (message) => console.warn("pgbaton:", message),
  error: (message) => console.error("pgbaton:", message),
};

/** @param {Record<string, unknown>} options */
function toSettings(options) {
  const given = Object.entries(options).filter(([, value]) => value != null);
  return new Map(
    given.map(([name, value]) => [name.replace(/_|(?=[A-Z])/g, "-").toLowerCase(), value]),
  );
}

/**
 * @param {Source} source
 * @param {number} timeout
 * @param {boolean} needsDatabase
 * @returns {Promise<number>} the node's lease in milliseconds
 */
async function waitReady(source, timeout, needsDatabase) {
  const until = performance.now() + timeout;
  for (;;) {
    let reason = "it has no session in the database";
    try {
      const node = await call(source.endpoint(), { path: "/node" });
      if (node.ready || !needsDatabase) {
        if (source instanceof Child) source.keepRunning();
        return node.lease_ms;
      }
    } catch (cause) {
      if (cause instanceof StartError) throw cause;
      reason = messageOf(cause);
      if (!(cause instanceof UnavailableError))
        throw new StartError(`cannot use the node: ${reason}`, { cause });
    }
    if (performance.now() >= until) {
      reason = (source instanceof Child && source.complaint) || reason;
      throw new StartError(`the node was not ready within ${timeout / 1000} s: ${reason}`);
    }
    await sleep(READY_POLL_MS);
  }
}

/** @implements {Contract} */
export class Node {
  #source;
  #logger;
  #leaseMs;
  /** @type {Map<string, Service>} */
  #services = new Map();
  #closing = new AbortController();
  #closed = new AbortController();

  /**
   * @param {Source} source
   * @param {Logger} logger
   * @param {number} leaseMs
   */
  constructor(source, logger, leaseMs) {
    if (!leaseMs) throw new TypeError("use `await Node.start(options)`");
    this.#source = source;
    this.#logger = logger;
    this.#leaseMs = leaseMs;
    setMaxListeners(0, this.#closing.signal, this.#closed.signal);
  }

  /** @type {typeof import("./index.js").Node.start} */
  static async start({
    url,
    program = "pgbaton",
    logger = CONSOLE,
    readyTimeout = 30_000,
    waitForDatabase = true,
    ...options
  } = {}) {
    const settings = toSettings(options);
    const source = url == null ? new Child(program, settings, logger) : new Remote(url, settings);
    try {
      return new Node(source, logger, await waitReady(source, readyTimeout, waitForDatabase));
    } catch (error) {
      await source.close();
      throw error;
    }
  }

  /** @type {Contract["runWhenLeader"]} */
  async runWhenLeader(group, work, { name = "work" } = {}) {
    this.#checkOpen(this.#closing);
    const id = groupPath(group, name);
    if (this.#services.has(id))
      throw new PgbatonError(`"${group}" already has work named "${name}": pass another name`);
    const options = { leaseMs: this.#leaseMs, group, name, work };
    const service = new Service(this.#source, this.#logger, options);
    this.#services.set(id, service);
    const stop = async () => {
      await service.stop();
      if (this.#services.get(id) === service) this.#services.delete(id);
    };
    await service.checked.catch(async (error) => {
      await stop();
      throw error;
    });
    return { stop };
  }

  /** @type {Contract["isLeader"]} */
  async isLeader(group) {
    this.#checkOpen(this.#closed);
    try {
      await call(this.#source.endpoint(), { path: groupPath(group, "is-leader") });
      return true;
    } catch (error) {
      if (error instanceof UnavailableError) return false;
      throw error;
    }
  }

  /** @type {Contract["stream"]} */
  async *stream(group, options = {}) {
    this.#checkOpen(this.#closed);
    const ended = new AbortController();
    const end = () => ended.abort();
    const signals = [this.#closing.signal, options.signal];
    for (const signal of signals) {
      if (signal?.aborted) end();
      signal?.addEventListener("abort", end);
    }
    try {
      yield* follow(this.#source, this.#logger, group, { ...options, signal: ended.signal });
    } finally {
      for (const signal of signals) signal?.removeEventListener("abort", end);
    }
  }

  /** @type {Contract["send"]} */
  async send(group, lines, { timeout = 60_000 } = {}) {
    this.#checkOpen(this.#closed);
    return send(this.#source, group, lines, { timeout, closed: this.#closed.signal });
  }

  async close() {
    this.#closing.abort();
    await Promise.all([...this.#services.values()].map((service) => service.stop()));
    this.#closed.abort();
    await this.#source.close();
  }

  /** @param {AbortController} stage work that is ending may still read and send */
  #checkOpen(stage) {
    if (stage.signal.aborted) throw new PgbatonError("this Node is closed");
  }
}
