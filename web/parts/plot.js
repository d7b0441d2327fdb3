// Lines over time, of what the page has seen since it was opened.
import { h, svg } from "../lib/dom.js";
import { bytes, duration, short } from "../lib/format.js";
import { REST_MAX_MS } from "../lib/poll.js";

/** @typedef {{atMs: number, value: number}} Point */
/** @typedef {{units: number[], format: (value: number) => string}} Scale Its units, rising. */

/** @type {Scale} */
export const PER_SECOND = { units: [1], format: (value) => `${short(value)}/s` };
/** @type {Scale} */
export const COUNT = { units: [2], format: short };
/** @type {Scale} */
export const BYTES = { units: [2 ** 10, 2 ** 20, 2 ** 30], format: bytes };
/** @type {Scale} */
export const TIME = { units: [1e3, 6e4, 36e5, 864e5], format: duration };

const COLOURS = 6;
/** No line is drawn across a longer time without a sample. */
const GAP_MS = 1.5 * REST_MAX_MS;

/** @param {number} index Of a line, whose colour this class has. */
export const lineClass = (index) => `line-${index % COLOURS}`;

/**
 * The smallest of 1, 2, 5, 10, 20, … units that is not below `value`.
 * @param {number} value
 * @param {Scale} scale
 */
function roundUp(value, { units }) {
  const unit = units.findLast((each) => each <= value) ?? units[0];
  const step = unit * 10 ** Math.floor(Math.log10(Math.max(value / unit, 1)));
  return step * ([1, 2, 5].find((factor) => factor * step >= value) ?? 10);
}

/** @param {Point[]} points */
function unbrokenRuns(points) {
  /** @type {Point[][]} */
  const runs = [];
  points.forEach((point, index) => {
    if (index === 0 || point.atMs - points[index - 1].atMs > GAP_MS) runs.push([]);
    runs[runs.length - 1].push(point);
  });
  return runs;
}

/**
 * @param {string} what For those who cannot see it.
 * @param {Scale} scale
 * @param {number} windowMs Whole minutes.
 * @param {Point[][]} lines Each oldest first.
 */
export function plot(what, scale, windowMs, lines) {
  const all = lines.flat();
  const peak = all.reduce((most, { value }) => Math.max(most, value), 0);
  const endMs = all.reduce((last, { atMs }) => Math.max(last, atMs), 0);
  const top = roundUp(peak * 1.05, scale);
  /** @param {Point} point */
  const x = ({ atMs }) => Math.max(100 - ((endMs - atMs) / windowMs) * 100, 0).toFixed(2);
  /** @param {Point} point */
  const y = ({ value }) => (100 - (value / top) * 100).toFixed(2);
  const drawn = lines.map((line, index) => {
    const shapes = unbrokenRuns(line).map((run) => {
      const points = run.map((point) => `${x(point)},${y(point)}`).join(" ");
      const area = `${x(run[0])},100 ${points} ${x(run[run.length - 1])},100`;
      return [lines.length === 1 && svg("polygon", { points: area }), svg("polyline", { points })];
    });
    return svg("g", { class: lineClass(index) }, shapes);
  });
  const grid = svg("path", { class: "grid", d: "M0,0H100M0,50H100M0,100H100" });
  const minutes = `${windowMs / 60000} min`;
  const label = `${what} over the last ${minutes}; at most ${scale.format(peak)}`;
  /** @param {string[]} texts */
  const ticks = (texts) => texts.map((text) => h("span", {}, text));
  return h(
    "div",
    { class: "plot", role: "img", "aria-label": label },
    h("div", { class: "scale" }, ticks([scale.format(top), scale.format(top / 2), "0"])),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, grid, drawn),
    h("div", { class: "axis" }, ticks([`${minutes} before`, "latest"])),
  );
}
