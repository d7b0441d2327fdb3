// One group: who leads, who could, who did, and what flows through this node.
import { get, pathOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { role, verdict } from "../lib/meaning.js";
import { askHandover } from "../parts/changes.js";
import { Throughput } from "../parts/throughput.js";
import { createTimeline } from "../parts/timeline.js";
import { TupleWatch } from "../parts/tuples.js";
import {
  action,
  age,
  badge,
  card,
  empty,
  figures,
  lease,
  muted,
  name,
  nodeLink,
  table,
} from "../parts/widgets.js";

/** @import { App, Group, Leadership, View } from "../lib/types.js" */

/**
 * @param {App} app
 * @param {Group} group
 */
function heading(app, group) {
  const { label, tone, note } = verdict(group);
  return h(
    "div",
    { class: "heading" },
    h("h1", {}, name(group.group)),
    h("p", {}, badge(label, tone), note && [" ", h("span", {}, note)]),
    !group.partial && action(app, "Hand over…", "Hand over", () => askHandover(app, group)),
  );
}

/** @param {Group} group */
function owners(group) {
  /** @param {string | null | undefined} id */
  const who = (id) => (id ? name(id) : muted(id === undefined ? "Unknown" : "None"));
  const items = figures([
    ["Leader", who(group.leader_id), group.since && `for ${age(group.since)}`],
    ["Epoch", group.leader_epoch ?? muted("None"), "the fencing token"],
    ["Main", who(group.main && group.main.id), "should lead"],
    ["Guard", who(group.guard && group.guard.id), "may be running"],
  ]);
  return h("section", { id: "owners", class: "card", "data-key": "owners" }, items);
}

/** @param {Group} group */
function candidates(group) {
  const differing = group.settings_differ ?? [];
  const rows = (group.candidates ?? []).map((candidate) => ({
    key: candidate.session,
    cells: [
      nodeLink(candidate, location.hash),
      badge(...role(group, candidate)),
      lease(candidate),
      candidate.priority,
      name(candidate.host),
      ...differing.map((setting) => h("code", {}, String(candidate.settings?.[setting] ?? "none"))),
    ],
  }));
  const columns = ["Node", "State", "Lease left", "Priority", "Host", ...differing];
  const none = group.partial ? `Unknown: ${group.partial}` : "No node is a candidate.";
  return card("candidates", "Candidates", null, rows.length ? table(columns, rows) : empty(none));
}

/** @param {Group} group */
function services(group) {
  const rows = group.services.map((service) => ({
    key: service.name,
    cells: [name(service.name), service.kind, service.state],
  }));
  const list = table(["Service", "Kind", "State"], rows);
  return rows.length > 0 && card("services", "Services on this node", null, list);
}

/**
 * @param {App} app
 * @param {string} groupName
 * @returns {View}
 */
export function groupView(app, groupName) {
  /** @type {Group | null} */
  let group = null;
  /** @type {Leadership[] | null} */
  let history = null;
  const timeline = createTimeline(app);
  const throughput = new Throughput();
  const tuples = new TupleWatch(app, groupName);
  return {
    title: groupName,
    async load(signal) {
      const path = pathOf("groups", groupName);
      /** @type {Group} */
      const loaded = await get(path, signal);
      if (loaded.stream) throughput.sample(loaded.stream);
      history = loaded.partial ? null : (await get(`${path}/history`, signal)).history;
      group = loaded;
    },
    render() {
      if (!group) return null;
      const { stream, buffer } = group;
      const flow =
        stream && buffer
          ? h("div", { class: "pair" }, throughput.render(stream, buffer), tuples.render())
          : muted(
              "This node has no stream for the group. A candidate's own page shows its tuples.",
            );
      const past = timeline(history);
      return [heading(app, group), owners(group), candidates(group), past, services(group), flow];
    },
    close: () => tuples.stop(),
  };
}
