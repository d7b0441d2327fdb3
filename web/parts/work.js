// The cards about a group's work: its probes, its schedule and its services.
import { h } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { asOf } from "../lib/freshness.js";
import { state } from "../lib/state.js";
import { age, aside, badge, card, figures, muted, name, table, time } from "./widgets.js";

/** @import { Group, Probes, Run, Tone } from "../lib/types.js" */

/** @type {Record<string, [string, Tone]>} */
const STATES = {
  idle: ["Idle", "plain"],
  starting: ["Starting", "warn"],
  passing: ["Passing", "good"],
  failing: ["Failing", "bad"],
  succeeded: ["Succeeded", "good"],
  failed: ["Failed", "bad"],
  interrupted: ["Interrupted", "warn"],
};

/** @param {string} word */
const stateBadge = (word) => badge(...(STATES[word] ?? [word, "plain"]));

/**
 * @param {{id: string, session: number}} node
 * @param {Probes | null} probes
 */
function probeRows({ id, session }, probes) {
  return Object.entries(probes ?? {}).map(([kind, { state, failed_at, last_failure }]) => ({
    key: `${session} ${kind}`,
    cells: [
      name(id),
      kind.replace("_", "-"),
      stateBadge(state),
      failed_at ? [h("code", {}, name(last_failure ?? "")), aside(time(failed_at))] : muted("None"),
    ],
  }));
}

/**
 * The database has only the first of a series of failures, so this node speaks for itself.
 * @param {Group} group
 */
export function probes(group) {
  const self = state.self.value;
  const rows = group.candidates?.flatMap((each) => {
    const isSelf = each.id === self?.id && each.url === self.url;
    return probeRows(each, (isSelf && group.probes) || each.probes);
  });
  const shown = rows ?? probeRows({ id: self?.id ?? "", session: 0 }, group.probes);
  const list = table(["Node", "Probe", "State", "Last failure"], shown);
  return shown.length > 0 && card("probes", "Probes", null, list);
}

/** @param {Run} run */
const describeRun = (run) => ["on ", name(run.id), ", for ", time(run.scheduled_at)];

/** @param {Group} group */
export function schedule({ schedule }) {
  if (!schedule) return null;
  const { expression, next_at, running, last } = schedule;
  const waitMs = Date.parse(next_at ?? "") - asOf();
  const wait = waitMs >= 0 ? `in ${duration(waitMs)}` : `due for ${duration(-waitMs)}`;
  const items = figures([
    ["Next run", next_at ? time(next_at) : muted("Unknown"), next_at && wait],
    running
      ? ["Running", `for ${age(running.started_at)}`, describeRun(running)]
      : ["Running", muted("No")],
    last
      ? ["Last run", stateBadge(last.result ?? ""), [...describeRun(last), `: ${last.detail}`]]
      : ["Last run", muted("None")],
  ]);
  return card("schedule", "Schedule", h("code", {}, expression), items);
}

/** @param {Group} group */
export function services(group) {
  const rows = group.services.map((service) => ({
    key: service.name,
    cells: [name(service.name), service.kind, service.state],
  }));
  const list = table(["Service", "Kind", "State"], rows);
  return rows.length > 0 && card("services", "Services on this node", null, list);
}
