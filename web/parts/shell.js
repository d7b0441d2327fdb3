// What surrounds every view: the header, and the alert about this node.
import { hasToken } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clock, sentence } from "../lib/format.js";
import {
  asOf,
  databaseIsDown,
  databaseIsSlow,
  failure,
  isRiding,
  isStale,
  nodeIsGone,
} from "../lib/freshness.js";
import { signOut, state } from "../lib/state.js";
import { badge, muted, name, nodeLink } from "./widgets.js";

/** @import { Self } from "../lib/types.js" */

const OTHER_NODES_LINKED = 5;

/** @param {Self} self */
function health(self) {
  if (nodeIsGone()) return badge("Not answering", "bad");
  if (self.stopping) return badge("Stopping", "warn");
  if (isRiding()) return badge("Riding out", "warn");
  if (!self.db_up) return badge("No database", "bad");
  if (databaseIsSlow()) return badge("Waiting", "warn");
  return self.ready ? badge("Live", "good") : badge("Joining", "warn");
}

export function header() {
  const self = state.self.value;
  const logo = h("img", { src: "icon.svg", alt: "", width: 22, height: 22 });
  const brand = h("span", { class: "brand" }, logo, "pgbaton");
  // Also with a token that the node has not answered yet.
  const leave = hasToken() && h("button", { onclick: signOut }, "Sign out");
  if (!state.view) return [brand, h("div", { class: "tools" }, leave)];
  const onNodes = state.route.view === "nodes";
  const tabs = h(
    "nav",
    {},
    h("a", { href: "#/", "aria-current": !onNodes && "page" }, "Groups"),
    h("a", { href: "#/nodes", "aria-current": onNodes && "page" }, "Nodes"),
  );
  const about = self && [
    self.path !== "" && h("span", {}, muted("path "), name(self.path)),
    h("span", { title: `pgbaton ${self.version}` }, muted("this node "), name(self.id)),
    health(self),
    self.access === "read" && badge("Read-only", "plain"),
  ];
  return [brand, tabs, h("div", { class: "tools" }, about, leave)];
}

function otherNodes() {
  const nodes = state.roster.value?.nodes ?? [];
  const others = nodes.filter(({ url }) => url && url !== state.self.value?.url);
  const links = others.slice(0, OTHER_NODES_LINKED).map((node) => nodeLink(node, location.hash));
  return links.length > 0 && h("p", { class: "tools" }, "Ask another node:", links);
}

function source() {
  if (isStale()) return ` What you see is from ${clock(asOf())}.`;
  return state.view?.data.value?.partial && " You see only what it knows by itself.";
}

/** Its text holds still while the trouble lasts, since a screen reader repeats each change. */
export function trouble() {
  const who = state.nodeName === null ? ["The node"] : ["Node ", name(state.nodeName)];
  const error = failure();
  let headline;
  if (nodeIsGone()) headline = [...who, " is not answering."];
  else if (databaseIsDown()) headline = [...who, " cannot reach the database."];
  else if (databaseIsSlow()) headline = [...who, " is waiting for the database."];
  else if (error) headline = sentence(error.message);
  else if (isStale()) headline = "The page was paused.";
  else return null;
  const passing = !error || error.status === 0 || error.status >= 429;
  const text = h("p", {}, h("strong", {}, headline), source(), passing && " Trying again.");
  return h("div", { class: "notice bad" }, text, passing && otherNodes());
}
