// The nodes of the path, and the names that are drained.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { freshness } from "../lib/meaning.js";
import { askDrain, askUndrain } from "../parts/changes.js";
import { action, age, badge, card, lease, name, nodeLink, table } from "../parts/widgets.js";

/** @import { App, Member, View } from "../lib/types.js" */

const COLUMNS = ["Node", "State", "Leads", "Lease left", "Host", "Up for", "Version", "Action"];

/**
 * @param {App} app
 * @param {string} id
 * @param {boolean} drained
 */
function drainButton(app, id, drained) {
  return drained
    ? action(app, "Undo drain…", `Undo drain of ${id}`, () => askUndrain(app, id))
    : action(app, "Drain…", `Drain ${id}`, () => askDrain(app, id));
}

/** @param {Member} node */
function state(node) {
  const tone = freshness(node);
  if (tone !== "good") return badge(tone === "bad" ? "Expired" : "Late", tone);
  return node.drained ? badge("Drained", "warn") : badge("Live", "good");
}

/**
 * @param {App} app
 * @param {Member} node
 */
function runningRow(app, node) {
  const cells = [
    nodeLink(node, "#/nodes"),
    state(node),
    count(node.groups_led) + (node.groups_closing ? `, closing ${count(node.groups_closing)}` : ""),
    lease(node),
    name(node.host),
    age(node.started_at),
    node.version,
    drainButton(app, node.id, node.drained),
  ];
  return { key: node.session, cells };
}

/**
 * @param {App} app
 * @param {string} id
 */
function absentRow(app, id) {
  const blanks = COLUMNS.slice(3).map(() => null);
  const cells = [name(id), badge("Drained, not running", "plain"), ...blanks];
  return { key: `name ${id}`, cells: [...cells, drainButton(app, id, true)] };
}

/**
 * @param {App} app
 * @returns {View}
 */
export function nodesView(app) {
  return {
    title: "Nodes",
    async load(signal) {
      app.roster = await get("nodes", signal);
    },
    render() {
      if (!app.roster) return null;
      const { nodes, drained } = app.roster;
      const absent = drained.filter((id) => !nodes.some((node) => node.id === id));
      const rows = [
        ...nodes.map((node) => runningRow(app, node)),
        ...absent.map((id) => absentRow(app, id)),
      ];
      const list = card("nodes", "Nodes", null, table(COLUMNS, rows));
      return [h("h1", { class: "unseen" }, "Nodes"), list];
    },
  };
}
