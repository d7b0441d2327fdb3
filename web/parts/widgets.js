// The small pieces that all views are made of.
import { h, svg } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { freshness } from "../lib/meaning.js";
import { asOf } from "../lib/time.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { App, Session, Tone } from "../lib/types.js" */

/**
 * A user's name for something, which cannot reorder the text around it.
 * @param {string} text
 */
export const name = (text) => h("bdi", { class: "name" }, text);

/** @param {...Child} content */
export const muted = (...content) => h("span", { class: "muted" }, ...content);

/** @param {...Child} content */
export const empty = (...content) => h("p", { class: "empty" }, ...content);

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
  return h("span", { class: "lease" }, bar(left / session.lease_ms, freshness(session)), text);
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
 * @param {App} app
 * @param {string} text
 * @param {string} label Says what it acts on.
 * @param {() => void} onclick
 */
export function action(app, text, label, onclick) {
  const disabled = app.locked !== null;
  return h("button", { onclick, disabled, title: app.locked, "aria-label": label }, text);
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
