// What the rows mean, in the words of docs/operations.md.
import { duration } from "./format.js";

/** @import { Candidate, Group, Session, Tone } from "./types.js" */

/** @type {Record<string, [string, Tone]>} */
const REASONS = {
  resigned: ["Resigned", "plain"],
  handover: ["Handover", "plain"],
  drained: ["Drained", "plain"],
  rebalanced: ["Rebalanced", "plain"],
  pinned: ["Pinned elsewhere", "plain"],
  service_failed: ["Service failed", "bad"],
  unhealthy: ["Unhealthy", "bad"],
  ineligible: ["Ineligible", "bad"],
  feed_timeout: ["Feed timeout", "bad"],
  crashed: ["Crashed", "bad"],
  lease_expired: ["Lease expired", "bad"],
};

/**
 * @param {string | null} reason Why a leadership ended.
 * @returns {[string, Tone]}
 */
export function ending(reason) {
  return REASONS[reason ?? ""] ?? [reason ?? "Ended", "plain"];
}

/**
 * A node beats five times a lease, so below half it has missed at least one beat.
 * @param {Session} session
 * @returns {Tone}
 */
export function freshness({ lease_left_ms, lease_ms }) {
  if (lease_left_ms === 0) return "bad";
  return lease_left_ms < lease_ms / 2 ? "warn" : "good";
}

/**
 * @param {Group} group
 * @param {{session: number} | null | undefined} owner
 */
function candidateOf(group, owner) {
  return group.candidates?.find((candidate) => candidate.session === owner?.session);
}

/**
 * @param {Group} group
 * @returns {[string, Tone]}
 */
function whyNoLeader(group) {
  const { main, guard } = group;
  if (!group.candidates) return ["This node knows of no leader", "bad"];
  if (group.blocked_by) return [`Blocked by a fenced transaction: ${group.blocked_by}`, "bad"];
  if (guard && candidateOf(group, guard)?.lease_left_ms === 0)
    return [`The lease of ${guard.id} has expired`, "bad"];
  if (guard) return [`${guard.id} is closing its services`, "warn"];
  if (group.quiet_ms)
    return [`The database is newly started; no leader for ${duration(group.quiet_ms)}`, "warn"];
  if (main) return [`${main.id} is taking over`, "warn"];
  return [group.candidates.length > 0 ? "No candidate can lead" : "No candidates", "bad"];
}

/**
 * @param {Group} group
 * @returns {{label: string, tone: Tone, note: string}}
 */
export function verdict(group) {
  if (group.leader_id === null) {
    const [note, tone] = whyNoLeader(group);
    return { label: "No leader", tone, note };
  }
  const leader = candidateOf(group, group.guard);
  if (group.status?.in_jeopardy || (leader && freshness(leader) !== "good"))
    return { label: "At risk", tone: "warn", note: `${group.leader_id} is not renewing its lease` };
  if (group.partial) return { label: "Unconfirmed", tone: "warn", note: "As this node last heard" };
  const differ = group.settings_differ ?? [];
  const note = differ.length > 0 ? `Settings differ: ${differ.join(", ")}` : "";
  return { label: "Active", tone: "good", note };
}

/**
 * @param {Candidate} candidate
 * @returns {string | null} Why it cannot take a group.
 */
export function hindrance(candidate) {
  if (candidate.lease_left_ms === 0) return "Expired";
  if (candidate.drained) return "Drained";
  return candidate.ready ? null : "Not ready";
}

/**
 * @param {Candidate} candidate
 * @returns {string | null} Why it cannot take a group, or may not be able to for long.
 */
export function doubt(candidate) {
  return hindrance(candidate) ?? (freshness(candidate) === "good" ? null : "Late");
}

/**
 * @param {Group} group
 * @param {Candidate} candidate
 * @returns {[string, Tone]}
 */
export function role(group, candidate) {
  const main = group.main?.session === candidate.session;
  const guard = group.guard?.session === candidate.session;
  if (candidate.lease_left_ms === 0) return ["Expired", "bad"];
  if (main) return guard ? ["Leading", "good"] : ["Acquiring", "warn"];
  if (guard) return ["Closing", "warn"];
  const why = doubt(candidate);
  return why ? [why, "warn"] : ["Standby", "plain"];
}
