// Rates, from the counters of this node's stream as the page has seen them, and its buffer.
import { h, svg } from "../lib/dom.js";
import { bytes, count, duration, plural, short } from "../lib/format.js";
import { badge, bar, card, figures, muted } from "./widgets.js";

/** @import { Buffer, Counters } from "../lib/types.js" */
/** @typedef {{fromMs: number, toMs: number, tuples: number, input: number, output: number}} Rate */

const WINDOW_MS = 60000;
/** Closer samples give rates that are mostly noise. */
const SAMPLE_MIN_MS = 500;

/**
 * The smallest of 1, 2, 5, 10, 20, … that is not below `value`.
 * @param {number} value
 */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return unit * ([1, 2, 5].find((step) => step * unit >= value) ?? 10);
}

/** @param {Rate[]} rates */
function plot(rates) {
  const peak = Math.max(0, ...rates.map((rate) => rate.tuples));
  const top = roundUp(peak * 1.05);
  const endMs = rates.at(-1)?.toMs ?? 0;
  /** @param {number} ms */
  const x = (ms) => Math.max(100 - ((endMs - ms) / WINDOW_MS) * 100, 0).toFixed(2);
  const points = rates.map((rate, index) => {
    const y = (100 - (rate.tuples / top) * 100).toFixed(2);
    return `${index === 0 ? `${x(rate.fromMs)},${y} ` : ""}${x(rate.toMs)},${y}`;
  });
  const picture = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
    svg("path", { class: "grid", d: "M0,0H100M0,50H100M0,100H100" }),
    rates.length > 0 && [
      svg("polygon", { points: `${x(rates[0].fromMs)},100 ${points.join(" ")} 100,100` }),
      svg("polyline", { points: points.join(" ") }),
    ],
  );
  const label = `Tuples a second over the last minute; at most ${count(peak)}`;
  const scale = [`${short(top)}/s`, short(top / 2), "0"].map((text) => h("span", {}, text));
  return h(
    "div",
    { class: "plot", role: "img", "aria-label": label },
    h("div", { class: "scale" }, scale),
    picture,
    h("div", { class: "axis" }, h("span", {}, "1 min ago"), h("span", {}, "now")),
  );
}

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
    this.#rates.push({ fromMs: last.atMs, toMs, tuples, input, output });
  }

  /**
   * @param {Counters} counters
   * @param {Buffer} buffer
   */
  render(counters, buffer) {
    const rate = this.#rates.at(-1);
    return card(
      "stream",
      "Stream on this node",
      counters.dropped > 0 && badge(`${plural(counters.dropped, "tuple")} dropped`, "bad"),
      figures([
        ["Tuples in", rate ? `${short(rate.tuples)}/s` : "…", rate && `${bytes(rate.input)}/s`],
        ["Out", rate ? `${bytes(rate.output)}/s` : "…", `${duration(counters.behind_ms)} behind`],
        ["Producers", count(counters.producers)],
        ["Consumers", count(counters.consumers)],
      ]),
      plot(this.#rates),
      fill(buffer),
      totals(counters),
    );
  }
}
