// The nodes of the path, how the groups are spread over them, and the names that are not running.
import { askDrain, askRebalance, askUndrain } from "../changes/nodes.js";
import { h } from "../lib/dom.js";
import { clock, count, duration, plural, some } from "../lib/format.js";
import { ending, leaseTone, mayRideMs } from "../lib/meaning.js";
import { groupsHash } from "../lib/route.js";
import { state } from "../lib/state.js";
import {
  action,
  age,
  aside,
  badge,
  bar,
  card,
  lease,
  name,
  nodeLink,
  table,
} from "../parts/widgets.js";

/** @import { LostNode, Member, Roster, Tone, View } from "../lib/types.js" */

const COLUMNS = ["Node", "State", "Leads", "Lease left", "Host", "Up for", "Action"];

/**
 * @param {string} id
 * @param {boolean} drained
 */
function drainButton(id, drained) {
  return drained
    ? action("Undo drain…", `Undo drain of ${id}`, () => askUndrain(id))
    : action("Drain…", `Drain ${id}`, () => askDrain(id));
}

/**
 * @param {Member} node
 * @returns {[string, Tone]}
 */
function condition(node) {
  const tone = leaseTone(node);
  if (mayRideMs(node) > 0) return ["May be riding", "warn"];
  if (tone !== "good") return [tone === "bad" ? "Expired" : "Late", tone];
  if (node.stopping) return ["Stopping", "warn"];
  if (!node.drained) return ["Live", "good"];
  const busy = node.groups_led + node.groups_closing > 0;
  return busy ? ["Drained, closing", "warn"] : ["Drained, safe to stop", "plain"];
}

/** @param {Member} node */
function riding(node) {
  const leftMs = mayRideMs(node);
  if (leftMs > 0) return `For ${duration(leftMs)} more at most`;
  if (node.witnesses.length === 0) return "Has no witness to ride out an outage";
  return `Can ride out ${duration(node.ride_out_ms)} with ${node.witnesses.join(", ")}`;
}

/** @param {LostNode} lost */
function loss({ reason, ended_at }) {
  return `${ending(reason)[0]} at ${clock(Date.parse(ended_at))}`;
}

/** @param {Member} node */
function partitions({ partitions_of: group, partitions }) {
  if (group === null) return null;
  const link = h("a", { href: groupsHash({ search: `${group}.` }) }, name(group));
  return aside(`${plural(partitions ?? 0, "partition")} of `, link);
}

/**
 * @param {Member} node
 * @param {Roster} roster
 */
function runningRow(node, { nodes, lost }) {
  const earlier = lost.find(({ id }) => id === node.id);
  const twin = nodes.some(({ id, session }) => id === node.id && session !== node.session);
  const notes = [
    node.groups_closing > 0 && `Still closing ${some(node.closing, node.groups_closing)}`,
    node.ride_out_ms > 0 && riding(node),
    earlier && loss(earlier),
    twin && "Another node has this name",
  ];
  const started = node.process_started_at;
  const cells = [
    [nodeLink(node, "#/nodes"), partitions(node)],
    [badge(...condition(node)), ...notes.map((note) => note && aside(note))],
    count(node.groups_led) + (node.groups_closing ? `, closing ${count(node.groups_closing)}` : ""),
    lease(node),
    [name(node.host), aside(node.version)],
    started ? age(started) : `at least ${age(node.started_at)}`,
    drainButton(node.id, node.drained),
  ];
  return { key: node.session, cells };
}

/**
 * @param {string} id
 * @param {Roster} roster
 */
function absentRow(id, roster) {
  const lost = roster.lost.find((each) => each.id === id);
  const drained = roster.drained.includes(id);
  const condition = lost
    ? [
        badge(...ending(lost.reason)),
        aside(`${age(lost.ended_at)} ago, at ${clock(Date.parse(lost.ended_at))}`),
        lost.detail && aside(lost.detail),
      ]
    : badge("Drained, not running", "plain");
  const host = lost && name(lost.host);
  const cells = [name(id), condition, null, null, host, null, drainButton(id, drained)];
  return { key: `name ${id}`, cells };
}

/** @param {Roster} roster */
function spread({ nodes }) {
  const most = Math.max(1, ...nodes.map((node) => node.groups_led));
  const bars = nodes.map(({ id, session, groups_led }) =>
    h(
      "li",
      { "data-key": session },
      name(id),
      bar(groups_led / most, "plain"),
      h("span", {}, plural(groups_led, "group")),
    ),
  );
  const button = action("Rebalance…", "Rebalance", askRebalance);
  return card("spread", "Spread of groups", button, h("ol", { class: "spread" }, bars));
}

/** @returns {View} */
export function nodesView() {
  return {
    title: "Nodes",
    data: state.roster,
    render() {
      const roster = state.roster.value;
      if (!roster) return null;
      const absent = new Set([...roster.lost.map(({ id }) => id), ...roster.drained]);
      for (const { id } of roster.nodes) absent.delete(id);
      const rows = [
        ...roster.nodes.map((node) => runningRow(node, roster)),
        ...[...absent].map((id) => absentRow(id, roster)),
      ];
      const list = card("nodes", "Nodes", null, table(COLUMNS, rows));
      return [h("h1", { class: "unseen" }, "Nodes"), list, spread(roster)];
    },
  };
}
