// Numbers and times for people.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} value */
export const count = (value) => WHOLE.format(value);

/** @param {number} value */
export const short = (value) => SHORT.format(value);

/**
 * @param {number} value
 * @param {string} noun
 */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), 4);
  const scaled = value / 1024 ** power;
  const digits = power > 0 && scaled < 100 ? 1 : 0;
  return `${Number(scaled.toFixed(digits))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.floor(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (seconds < 1) return `${Math.max(Math.floor(ms), 0)} ms`;
  if (seconds < 10) return `${Math.floor(ms / 100) / 10} s`;
  if (minutes < 1) return `${seconds} s`;
  /** @type {(value: number, unit: string) => string} */
  const rest = (value, unit) => (value > 0 ? ` ${value} ${unit}` : "");
  if (hours < 1) return `${minutes} min${rest(seconds % 60, "s")}`;
  if (hours < 24) return `${hours} h${rest(minutes % 60, "min")}`;
  return `${Math.floor(hours / 24)} d${rest(hours % 24, "h")}`;
}

/**
 * In the browser's time zone, with the date unless it is today's.
 * @param {number} ms
 */
export function clock(ms) {
  const date = new Date(ms);
  const time = date.toTimeString().slice(0, 8);
  if (date.toDateString() === new Date().toDateString()) return time;
  return `${date.toLocaleDateString("en", { month: "short", day: "numeric" })}, ${time}`;
}

/** @param {string} text A detail from the node, which is a clause. */
export const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;

/**
 * The names, and how many of `total` they leave out.
 * @param {string[]} names
 * @param {number} total
 */
export function some(names, total, separator = ", ") {
  const rest = total > names.length ? ` and ${count(total - names.length)} more` : "";
  return names.join(separator) + rest;
}
