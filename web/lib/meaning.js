// What the rows mean, in the words of docs/operations.md.
import { duration, some } from "./format.js";
import { isRiding } from "./freshness.js";

/** @import { Candidate, Consumer, Group, Session, Tone } from "./types.js" */

/** @typedef {{label: string, why: string}} Obstacle `why` goes after the node's name. */

const OBSTACLES_NAMED = 3;
/** As `pgbaton doctor` has it. */
const LAG_RATIO_WARNING = 0.8;
/** A consumer of a busy journal is always a few tuples behind. */
const KEEPING_UP_MS = 2000;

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
export function leaseTone({ lease_left_ms, lease_ms }) {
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
 * A node's last confirmation comes `ride-out` after its last beat, and is good for a lease.
 * @param {Session} session
 * @param {number} silentMs Since that beat.
 */
export function rideLeftMs({ witnesses, ride_out_ms, lease_ms }, silentMs) {
  return witnesses.length > 0 ? Math.max(ride_out_ms + lease_ms - silentMs, 0) : 0;
}

/**
 * For how long a node that the database does not hear from may still lead; 0 if it cannot.
 * @param {Session} session
 */
export function mayRideMs(session) {
  return session.lease_left_ms === 0 ? rideLeftMs(session, session.silent_ms) : 0;
}

/** @param {Candidate} candidate */
function whyIneligible({ probes }) {
  if (probes?.lead_if?.state === "failing")
    return `fails its lead-if probe (${probes.lead_if.last_failure})`;
  if (probes?.lead_if?.state === "starting") return "has not passed its lead-if probe yet";
  return "waits for the nodes with another number of partitions to stop";
}

/**
 * @param {Candidate} candidate
 * @returns {Obstacle | null} All that keeps it from taking a group, labelled by the gravest.
 */
export function obstacle(candidate) {
  const { standing, stopping } = candidate;
  const ridesMs = mayRideMs(candidate);
  const expired = candidate.lease_left_ms === 0;
  const found = [
    ridesMs > 0 && ["May be riding", `is silent, and may ride for ${duration(ridesMs)} at most`],
    expired && ridesMs === 0 && ["Expired", "has let its lease expire"],
    stopping && ["Stopping", "is stopping"],
    !stopping && standing === "leaving" && ["Leaving", "is leaving the group"],
    candidate.drained && ["Drained", "is drained"],
    standing === "failing" && ["Backing off", "is backing off after a failure"],
    standing === "ineligible" && ["Not eligible", whyIneligible(candidate)],
  ].filter((entry) => entry !== false);
  if (found.length === 0) return null;
  return { label: found[0][0], why: found.map(([, why]) => why).join(" and ") };
}

/**
 * @param {Candidate} candidate
 * @returns {Obstacle | null} Why it cannot take a group, or may not be able to for long.
 */
export function doubt(candidate) {
  const late = { label: "Late", why: "is late in renewing its lease" };
  return obstacle(candidate) ?? (leaseTone(candidate) === "good" ? null : late);
}

/**
 * With a journal, a leader also serves what the others are fed.
 * @param {Group} group
 * @param {Candidate} candidate
 * @returns {string | null} How its feed is worse than another candidate's.
 */
export function poorFeed({ candidates = [], journal }, { fed, idle_ms }) {
  if (journal) return null;
  if (!fed) return candidates.some((other) => other.fed) ? "has no feed" : null;
  const flows = candidates.some((other) => other.fed && other.idle_ms === null);
  return flows && idle_ms !== null ? `has had no input for ${duration(idle_ms)}` : null;
}

/** @param {Candidate[]} candidates */
function nameObstacles(candidates) {
  const clauses = candidates
    .slice(0, OBSTACLES_NAMED)
    .map((each) => `${each.id} ${obstacle(each)?.why ?? "is about to be chosen"}`);
  return some(clauses, candidates.length, "; ");
}

/**
 * @param {Group} group
 * @returns {[string, Tone]}
 */
function whyNoLeader(group) {
  const { main, guard, pin, awaited = [], candidates = [] } = group;
  const holder = candidateOf(group, guard);
  if (group.blocked_by) return [`Blocked by a fenced transaction: ${group.blocked_by}`, "bad"];
  if (holder && mayRideMs(holder) > 0)
    return [`${holder.id} may be riding out an outage`, "warn"];
  if (holder?.lease_left_ms === 0) return [`The lease of ${holder.id} has expired`, "bad"];
  if (guard) return [`${guard.id} is closing its services`, "warn"];
  if (group.quiet_ms)
    return [`The database is newly started; no leader for ${duration(group.quiet_ms)}`, "warn"];
  if (main) return [`${main.id} is taking over`, "warn"];
  if (awaited.length > 0)
    return [`Waiting for ${awaited.join(", ")} to return from an outage`, "warn"];
  if (pin) {
    const pinned = candidates.filter(({ id }) => id === pin.to);
    const why = pinned.length > 0 ? nameObstacles(pinned) : `${pin.to} is not a candidate`;
    return [`Pinned to ${pin.to}, and ${why}`, "bad"];
  }
  return [candidates.length > 0 ? nameObstacles(candidates) : "No candidates", "bad"];
}

/**
 * @param {Consumer} consumer
 * @returns {[string, Tone]}
 */
export function consumerState({ overtaken, lag_ratio, lag_tuples, lag_ms }) {
  if (overtaken) return ["Overtaken", "bad"];
  if (lag_ratio >= LAG_RATIO_WARNING) return ["Near the limit", "warn"];
  if (lag_tuples === 0) return ["Caught up", "good"];
  return lag_ms < KEEPING_UP_MS ? ["Keeping up", "good"] : ["Behind", "plain"];
}

/** @param {Group} group One that has a leader. */
function remarks({ pin, schedule, journal, settings_differ = [] }) {
  const lagging = journal?.consumers.find(({ lag_ratio }) => lag_ratio >= LAG_RATIO_WARNING);
  return [
    pin && `Pinned to ${pin.to}`,
    schedule?.last?.result === "failed" && "The last run failed",
    lagging && `Consumer ${lagging.name}: ${consumerState(lagging)[0].toLowerCase()}`,
    settings_differ.length > 0 && `Settings differ: ${settings_differ.join(", ")}`,
  ].filter(Boolean);
}

/**
 * @param {Group} group
 * @returns {{label: string, tone: Tone, note: string}}
 */
export function verdict(group) {
  const id = group.leader_id;
  if (id === null && group.partial)
    return { label: "Unknown", tone: "bad", note: "This node knows of no leader" };
  if (id === null) {
    const [note, tone] = whyNoLeader(group);
    return { label: "No leader", tone, note };
  }
  if (group.guard?.begun === false)
    return { label: "Not begun", tone: "warn", note: `${id} has the group, but has not begun` };
  if (group.status?.state === "leading" && isRiding())
    return { label: "Riding", tone: "warn", note: `${id} leads without the database` };
  const leader = candidateOf(group, group.guard);
  if (group.status?.in_jeopardy || (leader && leaseTone(leader) !== "good"))
    return { label: "At risk", tone: "warn", note: `${id} is not renewing its lease` };
  if (group.partial) return { label: "Unconfirmed", tone: "warn", note: "As this node last heard" };
  return { label: "Active", tone: "good", note: remarks(group).join(" · ") };
}

/**
 * @param {Group} group
 * @param {Candidate} candidate
 * @returns {[string, Tone]}
 */
export function role(group, candidate) {
  const main = group.main?.session === candidate.session;
  const guard = group.guard?.session === candidate.session;
  const label = doubt(candidate)?.label;
  if (label && candidate.lease_left_ms === 0) return [label, "bad"];
  if (main) return guard && group.guard?.begun ? ["Leading", "good"] : ["Acquiring", "warn"];
  if (guard) return ["Closing", "warn"];
  return label ? [label, "warn"] : ["Standby", "plain"];
}
