// What surrounds every view: the header, and the alert about this node.
import { hasToken } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clock, sentence } from "../lib/format.js";
import { badge, muted, name, nodeLink } from "./widgets.js";

/** @import { ApiError } from "../lib/api.js" */
/** @import { App, Self } from "../lib/types.js" */

/**
 * @param {Self} self
 * @param {boolean} gone
 */
function health(self, gone) {
  if (gone) return badge("Not answering", "bad");
  return self.db_up ? badge("Live", "good") : badge("No database", "bad");
}

/**
 * @param {Self | null} self
 * @param {boolean} gone
 * @param {() => void} signOut
 */
export function header(self, gone, signOut) {
  const logo = h("img", { src: "icon.svg", alt: "", width: 22, height: 22 });
  const brand = h("span", { class: "brand" }, logo, "pgbaton");
  if (!self) return brand;
  const onNodes = location.hash === "#/nodes";
  const tabs = h(
    "nav",
    {},
    h("a", { href: "#/", "aria-current": !onNodes && "page" }, "Groups"),
    h("a", { href: "#/nodes", "aria-current": onNodes && "page" }, "Nodes"),
  );
  const about = h(
    "div",
    { class: "tools" },
    self.path !== "" && h("span", {}, muted("path "), name(self.path)),
    h("span", { title: `pgbaton ${self.version}` }, muted("this node "), name(self.id)),
    health(self, gone),
    self.access === "read" && badge("Read-only", "plain"),
    hasToken() && h("button", { onclick: signOut }, "Sign out"),
  );
  return [brand, tabs, about];
}

/** @param {App} app */
function otherNodes({ self, roster }) {
  const others = (roster?.nodes ?? []).filter((node) => node.id !== self?.id && node.url);
  const links = others.slice(0, 5).map((node) => nodeLink(node, location.hash));
  return links.length > 0 && h("p", { class: "tools" }, "Ask another node:", links);
}

/**
 * Its text holds still while the trouble lasts, since a screen reader repeats each change.
 * @param {App} app
 * @param {boolean} gone
 * @param {ApiError | null} error
 * @param {number | null} staleMs When what is shown was loaded, if that no longer works.
 */
export function trouble(app, gone, error, staleMs) {
  const who = app.self ? ["Node ", name(app.self.id)] : ["The node"];
  let headline;
  if (gone) headline = [...who, " is not answering."];
  else if (app.self?.db_up === false) headline = [...who, " cannot reach the database."];
  else if (error) headline = sentence(error.message);
  else return null;
  const stale = staleMs !== null && ` What you see is from ${clock(staleMs)}.`;
  const passing = !error || error.status === 0 || error.status >= 429;
  const text = h("p", {}, h("strong", {}, headline), stale, passing && " Trying again.");
  return h("div", { class: "notice bad" }, text, passing && otherNodes(app));
}
