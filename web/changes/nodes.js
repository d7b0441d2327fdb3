// The changes to nodes: drain, undo a drain, and rebalance.
import { call, get, pathOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural, some } from "../lib/format.js";
import { heardSince } from "../lib/freshness.js";
import { state } from "../lib/state.js";
import { muted, name, notice, table } from "../parts/widgets.js";
import { openDialog } from "./dialog.js";

/** @import { Outcome } from "./dialog.js" */
/** @typedef {{group: string, from: string, to: string, cause: string}} Move */

const MOVES_SHOWN = 100;
const REBALANCE_WAIT_MS = 600000;

/** @param {string} id */
const isDrained = (id) => state.roster.value?.drained.includes(id);

/**
 * What all nodes of a name hold.
 * @param {string} id
 */
function holdings(id) {
  const nodes = (state.roster.value?.nodes ?? []).filter((node) => node.id === id);
  return {
    led: nodes.reduce((sum, node) => sum + node.groups_led, 0),
    closing: nodes.reduce((sum, node) => sum + node.groups_closing, 0),
    names: nodes.flatMap((node) => node.closing),
  };
}

/** @param {{groups_stranded: number, stranded: string[]}} preview */
function strandedWarning({ groups_stranded, stranded }) {
  if (groups_stranded === 0) return null;
  const which = `${plural(groups_stranded, "group")}: ${some(stranded, groups_stranded)}`;
  return notice("bad", `No other node can lead ${which}. The drain leaves no leader there.`);
}

/** @param {string} id */
export function askDrain(id) {
  openDialog({
    title: ["Drain ", name(id), "?"],
    preview: async (signal) => get(`${pathOf("nodes", id)}/drain`, signal),
    ask(_, preview) {
      const effect = `It gives up ${plural(holdings(id).led, "group")}, and leads nothing `;
      const body = h("p", {}, effect, "until you undo this, even after a restart.");
      return { body: [body, strandedWarning(preview)], verb: "Drain" };
    },
    send: () => call("PUT", `${pathOf("nodes", id)}/drain`, {}),
    outcome() {
      if (!isDrained(id)) return null;
      const { led, closing, names } = holdings(id);
      if (led + closing === 0) return ["good", [name(id), " is drained, and safe to stop."]];
      const which = names.length > 0 ? some(names, led + closing) : plural(led, "group");
      return ["warn", [name(id), ` is still closing ${which}. Do not stop it yet.`]];
    },
    undone: ["The drain was undone, so ", name(id), " may lead again."],
  });
}

/** @param {string} id */
export function askUndrain(id) {
  const effect = "It may take groups that have no leader. Others move to it only by rebalancing.";
  openDialog({
    title: ["Let ", name(id), " lead again?"],
    ask: () => ({ body: h("p", {}, effect), verb: "Undo drain" }),
    send: () => call("DELETE", `${pathOf("nodes", id)}/drain`, {}),
    outcome: () => (isDrained(id) ? null : ["good", [name(id), " may lead again."]]),
    undone: "It has since been drained again.",
  });
}

/** @param {Move[]} moves */
function spreadAfter(moves) {
  /** @type {Map<string, number>} */
  const gains = new Map();
  for (const { from, to } of moves) {
    gains.set(from, (gains.get(from) ?? 0) - 1);
    gains.set(to, (gains.get(to) ?? 0) + 1);
  }
  const rows = [...gains.keys()].sort().map((id) => {
    const { led } = holdings(id);
    return { key: id, cells: [name(id), count(led), count(led + (gains.get(id) ?? 0))] };
  });
  return h("div", { id: "after" }, table(["Node", "Leads now", "Would lead"], rows));
}

/** @param {Move[]} moves */
function moveList(moves) {
  const rows = moves.slice(0, MOVES_SHOWN).map(({ group, from, to, cause }, key) => ({
    key,
    cells: [name(group), name(from), name(to), cause],
  }));
  const frame = { id: "moves", tabindex: 0, role: "group", "aria-label": "Moves" };
  const rest = moves.length > MOVES_SHOWN && muted(`and ${count(moves.length - MOVES_SHOWN)} more`);
  return h("div", frame, table(["Group", "From", "To", "For"], rows), rest);
}

/**
 * The reply says that the old leaders have closed. A new one may be frozen.
 * @param {Move[]} moves
 * @param {number} sinceMs When the reply came.
 * @returns {Outcome}
 */
function arrival(moves, sinceMs) {
  const heard = (state.roster.value?.nodes ?? []).filter((node) => heardSince(node, sinceMs));
  const takers = new Set(moves.map(({ to }) => to));
  for (const { id } of heard) takers.delete(id);
  const groups = plural(moves.length, "group");
  if (takers.size === 0) return ["good", `${groups} moved.`];
  const silent = name([...takers].join(", "));
  return ["warn", [`${groups} handed over. No word yet from `, silent, ", which may not have begun."]];
}

export function askRebalance() {
  const options = { timeoutMs: REBALANCE_WAIT_MS };
  openDialog({
    title: "Rebalance the groups?",
    preview: (signal) => call("POST", "rebalance?dry_run=true", { ...options, signal }),
    ask(_, { moves }) {
      if (moves.length === 0) return { body: h("p", {}, "No group would move."), verb: null };
      const effect = `${plural(moves.length, "group")} would move, each by an orderly handover.`;
      return { body: [h("p", {}, effect), spreadAfter(moves), moveList(moves)], verb: "Rebalance" };
    },
    send: () => call("POST", "rebalance", options),
    outcome(_, { reply, error, endedAtMs }) {
      if (reply) return arrival(reply.moves, endedAtMs ?? 0);
      return ["warn", `It did not finish: ${error?.message}. A new preview shows what is left.`];
    },
  });
}
