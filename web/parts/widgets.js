// The small pieces that all views are made of.
import { h, svg } from "../lib/dom.js";
import { clock, duration } from "../lib/format.js";
import { asOf, whyLocked } from "../lib/freshness.js";
import { leaseTone } from "../lib/meaning.js";
import { groupHash } from "../lib/route.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Session, Tone } from "../lib/types.js" */

/**
 * A user's name for something, which cannot reorder the text around it.
 * @param {string} text
 */
export const name = (text) => h("bdi", { class: "name" }, text);

/** @param {...Child} content */
export const muted = (...content) => h("span", { class: "muted" }, ...content);

/** @param {...Child} content */
export const empty = (...content) => h("p", { class: "empty" }, ...content);

/** @param {...Child} content A second line in a cell. */
export const aside = (...content) => h("span", { class: "aside muted" }, ...content);

/**
 * @param {Tone} tone
 * @param {...Child} content
 */
export const notice = (tone, ...content) => h("p", { class: `notice ${tone}` }, ...content);

/** @param {string} group */
export const groupLink = (group) => h("a", { href: groupHash(group) }, name(group));

/** @param {string} text */
export const time = (text) => h("time", { datetime: text, title: text }, clock(Date.parse(text)));

/** @param {string} time */
export const age = (time) => duration(asOf() - Date.parse(time));

/**
 * @param {string} text
 * @param {Tone} tone
 */
export const badge = (text, tone) => h("span", { class: `badge ${tone}` }, text);

/**
 * @param {number} fraction
 * @param {Tone} tone
 */
export function bar(fraction, tone) {
  const width = `${(Math.min(fraction, 1) * 100).toFixed(1)}%`;
  const filled = svg("rect", { width, height: "100%" });
  return svg("svg", { class: `bar ${tone}`, "aria-hidden": "true" }, filled);
}

/** @param {Session} session */
export function lease(session) {
  const left = session.lease_left_ms;
  const text = left > 0 ? duration(left) : "expired";
  return h("span", { class: "lease" }, bar(left / session.lease_ms, leaseTone(session)), text);
}

/**
 * A link to a node's own dashboard. A node may advertise any text, so only web URLs are linked.
 * @param {{id: string, url: string | null}} node
 * @param {string} hash
 */
export function nodeLink({ id, url }, hash) {
  if (!url || !/^https?:\/\//i.test(url)) return name(id);
  return h("a", { href: `${url.replace(/\/+$/, "")}/${hash}`, title: url }, name(id));
}

/**
 * A button that changes something in the cluster.
 * @param {string} text
 * @param {string} label Says what it acts on.
 * @param {() => void} onclick
 */
export function action(text, label, onclick) {
  const title = whyLocked();
  return h("button", { onclick, disabled: title !== null, title, "aria-label": label }, text);
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Child} tools Shown beside the title.
 * @param {...Child} content
 */
export function card(id, title, tools, ...content) {
  const head = h("div", { class: "card-head" }, h("h2", {}, title), tools);
  return h("section", { id, class: "card", "data-key": id, "aria-label": title }, head, ...content);
}

/** @param {[label: string, value: Child, note?: Child][]} items */
export function figures(items) {
  const cells = items.map(([label, value, note]) =>
    h("div", {}, h("dt", {}, label), h("dd", {}, value), note && h("dd", { class: "note" }, note)),
  );
  return h("dl", { class: "figures" }, cells);
}

/**
 * On a phone each row becomes a block, and its cells are labelled with their columns.
 * @param {string[]} columns
 * @param {{key: string | number, cells: Child[]}[]} rows
 */
export function table(columns, rows) {
  const head = columns.map((column) => h("th", { scope: "col" }, column));
  const body = rows.map(({ key, cells }) => {
    const data = cells.map((cell, index) => h("td", { "data-label": columns[index] }, cell));
    return h("tr", { "data-key": key }, data);
  });
  return h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
}
