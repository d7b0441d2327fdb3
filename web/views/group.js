// One group: who leads, who could, who did, its work, and what flows through it.
import { askForget, askHandover, askPin, askUnpin } from "../changes/group.js";
import { get, pathOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { doubt, poorFeed, role, verdict } from "../lib/meaning.js";
import { Poll } from "../lib/poll.js";
import { POLL_MS, draw } from "../lib/state.js";
import { JournalWatch } from "../parts/journal.js";
import { Throughput } from "../parts/throughput.js";
import { createTimeline } from "../parts/timeline.js";
import { TupleWatch } from "../parts/tuples.js";
import {
  action,
  age,
  aside,
  badge,
  card,
  empty,
  figures,
  lease,
  muted,
  name,
  nodeLink,
  notice,
  table,
  time,
} from "../parts/widgets.js";
import { probes, schedule, services } from "../parts/work.js";

/** @import { Latest } from "../changes/group.js" */
/** @import { Candidate, Group, Leadership, View } from "../lib/types.js" */

/**
 * @param {Group} group
 * @param {Latest} latest
 */
function heading(group, latest) {
  const { label, tone, note } = verdict(group);
  /** @type {(text: string, ask: typeof askPin) => HTMLElement} */
  const button = (text, ask) => action(`${text}…`, text, () => ask(group, latest));
  const buttons = [
    button("Hand over", askHandover),
    group.pin ? button("Unpin", askUnpin) : button("Pin", askPin),
    button("Forget", askForget),
  ];
  return h(
    "div",
    { class: "heading" },
    h("h1", {}, name(group.group)),
    h("p", {}, badge(label, tone), note && [" ", h("span", {}, note)]),
    !group.partial && h("div", { class: "tools" }, buttons),
  );
}

/** @param {Group} group */
function pinNotice({ pin }) {
  if (!pin) return null;
  const end = pin.until ? time(pin.until) : "it is unpinned";
  return notice("warn", "Only ", name(pin.to), " may lead until ", end, ". There is no failover.");
}

/** @param {Group} group */
function owners(group) {
  const none = () => muted(group.partial ? "Unknown" : "None");
  /** @param {string | null | undefined} id */
  const who = (id) => (id ? name(id) : none());
  const items = figures([
    ["Leader", who(group.leader_id), group.since && `for ${age(group.since)}`],
    ["Epoch", group.leader_epoch ?? none(), "the fencing token"],
    ["Main", who(group.main?.id), "should lead"],
    ["Guard", who(group.guard?.id), "may be running"],
  ]);
  return h("section", { id: "owners", class: "card", "data-key": "owners" }, items);
}

/**
 * @param {Group} group
 * @param {Candidate} candidate
 */
function caveat(group, candidate) {
  const why = doubt(candidate)?.why ?? poorFeed(group, candidate);
  return why && aside(`It ${why}`);
}

/** @param {Group} group */
function candidates(group) {
  const differing = group.settings_differ ?? [];
  const rows = (group.candidates ?? []).map((candidate) => ({
    key: candidate.session,
    cells: [
      nodeLink(candidate, location.hash),
      [badge(...role(group, candidate)), caveat(group, candidate)],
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

/**
 * Why this node's figures are not the group's, and where those are.
 * @param {Group} group
 */
function whoseStream({ status, stream, leader_id: id, leader_url: url, journal }) {
  const apart = journal && "Those who read the journal itself are not counted here.";
  if (status?.state === "leading") return apart && h("p", { class: "explanation" }, apart);
  let why = "This node does not lead, so it holds its input and sends nothing on.";
  if (!stream) why = "This node is not a candidate, so no tuples flow through it.";
  else if (stream.accepted === 0) why = "This node does not lead, and no producer has fed it.";
  else if (journal) why = "This node does not lead. Its input goes to the journal.";
  const lead = url ? " The leader's figures are on " : " There is no URL for the leader, ";
  const where = id !== null && [lead, nodeLink({ id, url }, location.hash), "."];
  return h("p", { class: "explanation" }, why, where);
}

/**
 * @param {string} groupName
 * @returns {View}
 */
export function groupView(groupName) {
  const timeline = createTimeline();
  const throughput = new Throughput();
  const journal = new JournalWatch();
  const tuples = new TupleWatch(groupName);

  /**
   * @param {AbortSignal} signal
   * @returns {Promise<Group & {history: Leadership[] | null}>}
   */
  async function load(signal) {
    const path = pathOf("groups", groupName);
    /** @type {Group} */
    const group = await get(path, signal);
    if (group.stream) throughput.sample(group.stream);
    if (group.journal) journal.sample(group.journal);
    const history = group.partial ? null : (await get(`${path}/history`, signal)).history;
    return { ...group, history };
  }

  const data = new Poll(POLL_MS, load, draw);
  return {
    title: groupName,
    data,
    render() {
      const group = data.value;
      if (!group) return null;
      const flow =
        group.stream && group.buffer
          ? throughput.render(group.stream, group.buffer, whoseStream(group))
          : card("stream", "Stream on this node", null, whoseStream(group) ?? empty("None."));
      return [
        heading(group, () => data.value),
        pinNotice(group),
        owners(group),
        candidates(group),
        probes(group),
        schedule(group),
        timeline(group.history),
        services(group),
        group.journal && journal.render(group.journal),
        h("div", { class: "pair", "data-key": "pair" }, flow, tuples.render(group)),
      ];
    },
    close: () => tuples.stop(),
  };
}
