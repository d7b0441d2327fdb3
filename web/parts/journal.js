// A group's journal: its size, its age and each consumer's lag, now and as the page has seen them.
import { h } from "../lib/dom.js";
import { bytes, count, duration, plural } from "../lib/format.js";
import { consumerState } from "../lib/meaning.js";
import { BYTES, COUNT, TIME, lineClass, plot } from "./plot.js";
import { age, badge, bar, card, figures, muted, name, table } from "./widgets.js";

/** @import { Consumer, Journal } from "../lib/types.js" */

const WINDOW_MS = 120000;

/**
 * @param {Consumer} consumer
 * @param {number} index
 */
function row(consumer, index) {
  const [label, tone] = consumerState(consumer);
  const share = `${Math.floor(consumer.lag_ratio * 100)}%`;
  const cells = [
    h("span", { class: `chip ${lineClass(index)}` }, name(consumer.name)),
    badge(label, tone),
    count(consumer.lag_tuples),
    duration(consumer.lag_ms),
    h("span", { class: "lease" }, bar(consumer.lag_ratio, tone), share),
    consumer.moved_at ? `${age(consumer.moved_at)} ago` : muted("Never"),
  ];
  return { key: consumer.name, cells };
}

export class JournalWatch {
  /** @type {{atMs: number, journal: Journal, lags: Map<string, number>}[]} */
  #samples = [];

  /** @param {Journal} journal */
  sample(journal) {
    const atMs = performance.now();
    const lags = new Map(journal.consumers.map((each) => [each.name, each.lag_tuples]));
    this.#samples = this.#samples.filter((old) => old.atMs > atMs - WINDOW_MS);
    this.#samples.push({ atMs, journal, lags });
  }

  /** @param {(sample: {journal: Journal, lags: Map<string, number>}) => number | undefined} pick */
  #line(pick) {
    return this.#samples.flatMap((sample) => {
      const value = pick(sample);
      return value === undefined ? [] : [{ atMs: sample.atMs, value }];
    });
  }

  /** @param {Journal} journal */
  render(journal) {
    const { consumers } = journal;
    const worst = Math.max(0, ...consumers.map(({ lag_tuples }) => lag_tuples));
    const lags = consumers.map((each) => this.#line((sample) => sample.lags.get(each.name)));
    const size = `of ${bytes(journal.limit_bytes)}, in ${plural(journal.tuples, "tuple")}`;
    const oldest = journal.tuples > 0 ? duration(journal.age_ms) : muted("None");
    const panels = [
      [
        figures([["Size", bytes(journal.bytes), size]]),
        plot("Size", BYTES, WINDOW_MS, [this.#line((sample) => sample.journal.bytes)]),
      ],
      [
        figures([["Oldest tuple", oldest, `of ${duration(journal.limit_ms)}`]]),
        plot("Age", TIME, WINDOW_MS, [this.#line((sample) => sample.journal.age_ms)]),
      ],
      consumers.length > 0 && [
        figures([["Largest lag", plural(worst, "tuple"), plural(consumers.length, "consumer")]]),
        plot("Each consumer's lag in tuples", COUNT, WINDOW_MS, lags),
      ],
    ];
    const columns = ["Consumer", "State", "Tuples behind", "Time behind", "Of the limit", "Moved"];
    return card(
      "journal",
      "Journal",
      consumers.length === 0 && muted("No named consumer"),
      h(
        "div",
        { class: "panels" },
        panels.map((panel) => panel && h("div", {}, panel)),
      ),
      consumers.length > 0 && table(columns, consumers.map(row)),
    );
  }
}
