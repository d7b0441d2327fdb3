// Time by the node's clock, since a browser's may be wrong.

/** The Date header has whole seconds, so a smaller difference is no sign of a wrong clock. */
const SKEW_MIN_MS = 3000;

let skewMs = 0;

/** @param {string | null} date The Date header of a reply that has just arrived. */
export function learnTime(date) {
  const offsetMs = Date.parse(date ?? "") + 500 - Date.now();
  skewMs = Math.abs(offsetMs) > SKEW_MIN_MS ? offsetMs : 0;
}

export function now() {
  return Date.now() + skewMs;
}
