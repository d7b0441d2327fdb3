// Work that runs while the node leads: the client's side of the protocol for HTTP services.
import { randomUUID } from "node:crypto";
import { uptime } from "node:os";

import { UnavailableError, messageOf } from "./errors.js";
import { RETRY_MS, call, groupPath, pause } from "./http.js";
import { Child } from "./source.js";

/** @typedef {import("./http.js").Endpoint} Endpoint */
/** @typedef {(term: import("./index.js").Term) => unknown} Work */

// A term ends after this share of the time that the node gave, which leaves the work time to stop.
const WORKING_SHARE = 0.9;

/** Unlike performance.now(), this clock runs on while the machine sleeps. */
const now = () => uptime() * 1000;

class Term {
  #ended = new AbortController();
  #deadline = Infinity;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;

  /** @param {number} epoch */
  constructor(epoch) {
    this.epoch = epoch;
    this.signal = this.#ended.signal;
  }

  get active() {
    if (now() >= this.#deadline) this.end();
    return !this.signal.aborted;
  }

  /** @param {number} deadline */
  renew(deadline) {
    if (!this.active) return;
    this.#deadline = deadline;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.end(), deadline - now());
  }

  end() {
    clearTimeout(this.#timer);
    this.#ended.abort();
  }
}

export class Service {
  #source;
  #logger;
  #leaseMs;
  #group;
  #path;
  #instance = randomUUID();
  #stopping = new AbortController();
  /** @type {Term | undefined} */
  #term;
  #complaint = "";
  #stopped;

  /**
   * @param {import("./source.js").Source} source
   * @param {import("./index.js").Logger} logger
   * @param {{leaseMs: number, group: string, name: string, work: Work}} options
   */
  constructor(source, logger, { leaseMs, group, name, work }) {
    this.#source = source;
    this.#logger = logger;
    this.#leaseMs = leaseMs;
    this.#group = group;
    this.#path = groupPath(group, "services", name);
    /** Leaving changes nothing yet, but has the node check the names and the token. */
    this.checked = this.#leave();
    this.#stopped = this.checked.then(
      () => this.#run(work),
      () => {},
    );
  }

  stop() {
    this.#stopping.abort();
    this.#term?.end();
    return this.#stopped;
  }

  /** @param {Work} work */
  async #run(work) {
    const stopping = this.#stopping.signal;
    while (!stopping.aborted) {
      try {
        const endpoint = this.#source.endpoint();
        const { run, epoch, deadline } = await this.#call(endpoint, false, stopping);
        if (!run || stopping.aborted || now() >= deadline) continue;
        this.#term = new Term(epoch);
        this.#term.renew(deadline);
        await this.#lead(endpoint, this.#term, work);
      } catch (error) {
        await this.#complain(error, stopping);
      }
    }
    await this.#leave().catch(() => {});
  }

  /**
   * Keeps calling until the work has settled, which makes the successor wait for that.
   * @param {Endpoint} endpoint
   * @param {Term} term
   * @param {Work} work
   */
  async #lead(endpoint, term, work) {
    const settled = new AbortController();
    void this.#doWork(term, work).finally(() => settled.abort());
    while (!settled.signal.aborted) {
      try {
        const { run, deadline } = await this.#call(endpoint, true, settled.signal);
        if (run) {
          term.renew(deadline);
        } else {
          term.end();
          await pause(settled.signal, Math.min(RETRY_MS, this.#leaseMs / 20));
        }
      } catch (error) {
        // No network lies between us and our own node, so it has died.
        if (this.#source instanceof Child) term.end();
        await this.#complain(error, settled.signal);
      }
    }
  }

  /**
   * @param {Term} term
   * @param {Work} work
   */
  async #doWork(term, work) {
    try {
      await work(term);
      if (term.active) this.#logger.warn(`the work of ${this.#group} returned early; yielding`);
    } catch (error) {
      // This is how a function that was given the signal ends.
      if (term.signal.aborted && error instanceof Error && error.name === "AbortError") return;
      const trace = error instanceof Error ? error.stack : error;
      this.#logger.error(`the work of ${this.#group} failed; yielding: ${trace}`);
    } finally {
      term.end();
    }
  }

  /**
   * @param {Endpoint} endpoint
   * @param {boolean} running
   * @param {AbortSignal} signal
   * @returns {Promise<{run: boolean, epoch: number, deadline: number}>}
   */
  async #call(endpoint, running, signal) {
    const pid = this.#source instanceof Child ? process.pid : undefined;
    const fields = { instance: this.#instance, running, epoch: this.#term?.epoch, pid };
    const sent = now();
    const answer = await call(endpoint, {
      method: "PUT",
      path: this.#path,
      body: JSON.stringify(fields),
      timeout: this.#leaseMs,
      signal,
    });
    this.#complaint = "";
    return { ...answer, deadline: sent + WORKING_SHARE * answer.valid_ms };
  }

  async #leave() {
    try {
      const path = `${this.#path}?instance=${this.#instance}`;
      await call(this.#source.endpoint(), { method: "DELETE", path });
    } catch (error) {
      if (!(error instanceof UnavailableError)) throw error;
    }
  }

  /**
   * Logs a failed call unless it repeats the last, and pauses before the next.
   * @param {unknown} error
   * @param {AbortSignal} signal
   */
  async #complain(error, signal) {
    if (!signal.aborted && messageOf(error) !== this.#complaint) {
      this.#complaint = messageOf(error);
      this.#logger.warn(`${this.#group}: ${this.#complaint}; retrying`);
    }
    await pause(signal);
  }
}
