// Who led when, and why each leadership ended: a lane per node, and the same as a table.
import { h, svg } from "../lib/dom.js";
import { clock, duration } from "../lib/format.js";
import { asOf } from "../lib/freshness.js";
import { ending } from "../lib/meaning.js";
import { draw } from "../lib/state.js";
import { badge, card, empty, muted, name, table, time } from "./widgets.js";

/** @import { Leadership } from "../lib/types.js" */

const RANGES = { "5 min": 3e5, "1 h": 36e5, "24 h": 864e5, All: Infinity };
const ROWS_AT_FIRST = 5;

/** @param {Leadership} term */
const startOf = (term) => Date.parse(term.started_at);

/** @param {Leadership} term */
const endOf = (term) => (term.ended_at ? Date.parse(term.ended_at) : asOf());

/**
 * @param {Leadership} term
 * @param {(ms: number) => number} place A time as a percentage of the width.
 */
function span(term, place) {
  const [left, right] = [place(startOf(term)), place(endOf(term))];
  const [reason, tone] = ending(term.reason);
  const end = term.ended_at ? `${clock(endOf(term))}: ${reason}` : "now";
  const width = `${Math.max(right - left, 0.3)}%`;
  return svg(
    "g",
    {},
    svg("title", {}, `${term.leader_id}, ${clock(startOf(term))} to ${end}`),
    svg("rect", { class: term.ended_at ? "past" : "open", x: `${left}%`, y: 5, width, height: 14 }),
    term.ended_at && svg("circle", { class: `end ${tone}`, cx: `${right}%`, cy: 12, r: 6 }),
  );
}

function legend() {
  const entries = Object.entries({ plain: "ended on request", bad: "ended by a fault" });
  const items = entries.map(([tone, text]) => {
    const mark = svg("circle", { class: `end ${tone}`, cx: 6, cy: 6, r: 4.5 });
    return h("span", {}, svg("svg", { width: 12, height: 12 }, mark), text);
  });
  return h("div", { class: "legend" }, items);
}

/**
 * @param {Leadership[]} history Newest first.
 * @param {number} rangeMs
 */
function picture(history, rangeMs) {
  const to = Math.max(asOf(), startOf(history[0]) + 1);
  const from = Number.isFinite(rangeMs) ? to - rangeMs : Math.min(...history.map(startOf));
  const shown = history.filter((term) => endOf(term) >= from).reverse();
  /** @param {number} ms */
  const place = (ms) => Math.min(Math.max((ms - from) / (to - from), 0), 1) * 100;
  const lanes = [...new Set(shown.map((term) => term.leader_id))].sort().flatMap((id) => {
    const spans = shown.filter((term) => term.leader_id === id).map((term) => span(term, place));
    return [name(id), svg("svg", { class: "lane" }, spans)];
  });
  const ticks = [clock(from), clock((from + to) / 2), clock(to)].map((text) => h("span", {}, text));
  const label = "Who led when. The table below has the same facts.";
  const axis = h("div", { class: "axis" }, ticks);
  return h("div", { class: "timeline", role: "img", "aria-label": label }, lanes, axis, legend());
}

/** @param {Leadership} term */
function row(term) {
  const detail = term.detail && [" ", muted(term.detail)];
  return {
    key: term.epoch,
    cells: [
      name(term.leader_id),
      time(term.started_at),
      term.ended_at && time(term.ended_at),
      term.ended_at ? h("span", {}, badge(...ending(term.reason)), detail) : muted("Not yet"),
      duration(endOf(term) - startOf(term)),
      h("code", {}, term.epoch),
    ],
  };
}

export function createTimeline() {
  let rangeMs = Infinity;
  let expanded = false;

  function ranges() {
    const buttons = Object.entries(RANGES).map(([text, ms]) => {
      const onclick = () => {
        rangeMs = ms;
        draw();
      };
      return h("button", { onclick, "aria-pressed": String(ms === rangeMs) }, text);
    });
    return h("div", { class: "segments", role: "group", "aria-label": "Time range" }, buttons);
  }

  function toggle() {
    expanded = !expanded;
    draw();
  }

  /** @param {Leadership[] | null} history */
  return (history) => {
    if (!history?.length) {
      const why = history ? "Nobody has led this group yet." : "The history needs the database.";
      return card("history", "History", null, empty(why));
    }
    const rows = history.map(row);
    const more = h(
      "button",
      { onclick: toggle },
      expanded ? "Show fewer" : `Show all ${rows.length}`,
    );
    return card(
      "history",
      "History",
      ranges(),
      picture(history, rangeMs),
      table(
        ["Leader", "From", "Until", "Ended", "Led for", "Epoch"],
        expanded ? rows : rows.slice(0, ROWS_AT_FIRST),
      ),
      rows.length > ROWS_AT_FIRST && h("div", { class: "card-foot" }, more),
    );
  };
}
