import { asApiError } from "./api.js";
import { now } from "./time.js";

/** Queries share a connection with the node's beat, so slow ones are made rarer. */
const REST_FACTOR = 4;
export const REST_MAX_MS = 10000;

/** @param {number} ms */
export function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/**
 * Repeats a load, one at a time, and keeps each value together with its time.
 * @template T
 */
export class Poll {
  /** @type {T | null} Of the last load that worked. */
  value = null;
  /** When `value` arrived, by the node's clock. */
  loadedAtMs = 0;
  /** @type {import("./api.js").ApiError | null} Of the last load. */
  error = null;
  /** When the last load began, by performance.now(). */
  askedAtMs = 0;
  #outdated = false;
  #running = new AbortController();

  /**
   * @param {number} intervalMs
   * @param {(signal: AbortSignal) => Promise<T>} load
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
      const askedAtMs = performance.now();
      const result = await this.load(signal).then(
        (value) => ({ value, error: null }),
        (error) => ({ value: null, error: asApiError(error) }),
      );
      if (signal.aborted) return;
      const { value, error } = result;
      if (!error || error.status === 404 || this.#outdated)
        [this.value, this.loadedAtMs, this.#outdated] = [value, now(), false];
      [this.error, this.askedAtMs] = [error, askedAtMs];
      this.done();
      const restMs = error ? 0 : (performance.now() - askedAtMs) * REST_FACTOR;
      await sleep(Math.max(this.intervalMs, Math.min(restMs, REST_MAX_MS)));
    }
  }

  stop() {
    this.#running.abort();
  }

  /** The question has changed: the value stands in until the next load, even if that fails. */
  outdate() {
    this.#outdated = true;
  }

  clear() {
    this.stop();
    this.value = this.error = null;
  }
}
