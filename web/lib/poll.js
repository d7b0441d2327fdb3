import { asApiError } from "./api.js";

/** Queries share a connection with the node's beat, so slow ones are made rarer. */
const REST_FACTOR = 4;
const REST_MAX_MS = 10000;

/** @param {number} ms */
export function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Repeats a load, one at a time. */
export class Poll {
  /** @type {import("./api.js").ApiError | null} Of the last load. */
  error = null;
  #running = new AbortController();

  /**
   * @param {number} intervalMs
   * @param {(signal: AbortSignal) => Promise<void>} load
   * @param {() => void} done Called after each load, good or failed.
   */
  constructor(intervalMs, load, done) {
    this.intervalMs = intervalMs;
    this.load = load;
    this.done = done;
  }

  /** Loads now, and drops a load that is under way. */
  async start() {
    this.stop();
    const { signal } = (this.#running = new AbortController());
    while (!signal.aborted) {
      const started = performance.now();
      const error = await this.load(signal).then(() => null, asApiError);
      if (signal.aborted) return;
      const restMs = error ? 0 : (performance.now() - started) * REST_FACTOR;
      this.error = error;
      this.done();
      await sleep(Math.max(this.intervalMs, Math.min(restMs, REST_MAX_MS)));
    }
  }

  stop() {
    this.#running.abort();
  }
}
