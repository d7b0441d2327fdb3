// Rates, from the counters of this node's stream as the page has seen them, and its buffer.
import { h } from "../lib/dom.js";
import { bytes, count, duration, plural, short } from "../lib/format.js";
import { PER_SECOND, plot } from "./plot.js";
import { badge, bar, card, figures, muted } from "./widgets.js";

/** @import { Buffer, Counters } from "../lib/types.js" */
/** @typedef {{toMs: number, tuples: number, input: number, output: number}} Rate */

const WINDOW_MS = 60000;
/** Closer samples give rates that are mostly noise. */
const SAMPLE_MIN_MS = 500;

/**
 * A full buffer is normal for a stream with a key; dropped tuples are the sign of trouble.
 * @param {Buffer} buffer
 */
function fill({ used_bytes, limit_bytes, tuples, span_ms }) {
  const fraction = used_bytes / limit_bytes;
  const used = `Buffer: ${bytes(used_bytes)} of ${bytes(limit_bytes)}`;
  const held = tuples > 0 && muted(`${plural(tuples, "tuple")} over ${duration(span_ms)}`);
  const caption = h("p", {}, h("span", {}, used), held);
  return h("div", { class: "fill" }, caption, bar(fraction, "plain"));
}

/** @param {Counters} counters */
function totals({ accepted, duplicates, skipped, dropped, consumers_cut_off }) {
  const parts = Object.entries({ accepted, duplicate: duplicates, skipped, dropped });
  const tuples = parts.map(([word, value]) => `${count(value)}\u00a0${word}`).join(" · ");
  const text = `${tuples} · ${plural(consumers_cut_off, "consumer")} cut off`;
  return h("p", { class: "card-foot muted" }, text);
}

export class Throughput {
  /** @type {Rate[]} */
  #rates = [];
  /** @type {{atMs: number, counters: Counters} | null} */
  #last = null;

  /** @param {Counters} counters */
  sample(counters) {
    const [last, toMs] = [this.#last, performance.now()];
    if (last && toMs - last.atMs < SAMPLE_MIN_MS) return;
    this.#last = { atMs: toMs, counters };
    /** @param {keyof Counters} field */
    const rate = (field) =>
      last ? ((counters[field] - last.counters[field]) * 1000) / (toMs - last.atMs) : -1;
    const [tuples, input, output] = [
      rate("accepted"),
      rate("accepted_bytes"),
      rate("delivered_bytes"),
    ];
    // A restarted node counts from zero, and an average over a long pause says little.
    if (!last || Math.min(tuples, input, output) < 0 || toMs - last.atMs > WINDOW_MS) {
      this.#rates = [];
      return;
    }
    this.#rates = this.#rates.filter((old) => old.toMs > toMs - WINDOW_MS);
    this.#rates.push({ toMs, tuples, input, output });
  }

  /**
   * @param {Counters} counters
   * @param {Buffer} buffer
   * @param {import("../lib/dom.js").Child} explanation
   */
  render(counters, buffer, explanation) {
    const points = this.#rates.map(({ toMs, tuples }) => ({ atMs: toMs, value: tuples }));
    const rate = this.#rates.at(-1);
    return card(
      "stream",
      "Stream on this node",
      counters.dropped > 0 && badge(`${plural(counters.dropped, "tuple")} dropped`, "bad"),
      explanation,
      figures([
        ["Tuples in", rate ? `${short(rate.tuples)}/s` : "…", rate && `${bytes(rate.input)}/s`],
        ["Out", rate ? `${bytes(rate.output)}/s` : "…", `${duration(counters.behind_ms)} behind`],
        ["Producers", count(counters.producers)],
        ["Consumers", count(counters.consumers)],
      ]),
      plot("Tuples a second", PER_SECOND, WINDOW_MS, [points]),
      fill(buffer),
      totals(counters),
    );
  }
}
