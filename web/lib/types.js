// The replies that the dashboard reads, as far as it reads them. /openapi.json has every field.

/**
 * @typedef {object} Self
 * @property {string} id
 * @property {string} path
 * @property {string} version
 * @property {string | null} url
 * @property {boolean} ready
 * @property {boolean} stopping
 * @property {boolean} db_up
 * @property {string | null} db_error
 * @property {string | null} db_replied_at
 * @property {{riding: boolean, left_ms: number, witnesses: string[]} | null} ride_out
 * @property {"admin" | "read"} access
 */

/**
 * @typedef {object} Session
 * @property {string} id
 * @property {number} session
 * @property {string} host
 * @property {string | null} url
 * @property {boolean} drained
 * @property {number} lease_ms
 * @property {number} lease_left_ms
 * @property {number} silent_ms
 * @property {boolean} stopping
 * @property {number} ride_out_ms
 * @property {string[]} witnesses
 */

/**
 * @typedef {Session & {version: string, started_at: string, process_started_at: string | null,
 *   groups_led: number, groups_closing: number, closing: string[], partitions_of: string | null,
 *   partitions: number | null}} Member
 */
/**
 * @typedef {{id: string, host: string, ended_at: string, reason: string, detail: string | null}}
 *   LostNode
 */
/** @typedef {{nodes: Member[], drained: string[], lost: LostNode[]}} Roster */

/** @typedef {{state: string, last_failure: string | null, failed_at: string | null}} Probe */
/** @typedef {{health?: Probe, lead_if?: Probe}} Probes */

/**
 * @typedef {Session & {priority: number, standing: string, fed: boolean, idle_ms: number | null,
 *   probes: Probes | null, settings: Record<string, unknown> | null}} Candidate
 */

/**
 * @typedef {{scheduled_at: string, started_at: string, id: string, result?: string,
 *   detail?: string}} Run
 */
/**
 * @typedef {{expression: string, next_at: string | null, running: Run | null, last: Run | null}}
 *   Schedule
 */

/**
 * @typedef {{name: string, lag_tuples: number, lag_ms: number, lag_ratio: number,
 *   overtaken: boolean, moved_at: string | null}} Consumer
 */
/**
 * @typedef {{tuples: number, bytes: number, age_ms: number, limit_bytes: number, limit_ms: number,
 *   consumers: Consumer[]}} Journal
 */

/**
 * @typedef {object} Counters
 * @property {number} accepted
 * @property {number} accepted_bytes
 * @property {number} delivered_bytes
 * @property {number} duplicates
 * @property {number} skipped
 * @property {number} dropped
 * @property {number} producers
 * @property {number} consumers
 * @property {number} consumers_cut_off
 * @property {number} behind_ms
 */

/** @typedef {{limit_bytes: number, used_bytes: number, tuples: number, span_ms: number}} Buffer */

/**
 * The optional fields come from the database, and are missing when `partial` is there.
 * @typedef {object} Group
 * @property {string} group
 * @property {string} [partial]
 * @property {string | null} leader_id
 * @property {string | null} leader_url
 * @property {number | null} leader_epoch
 * @property {boolean} [leader_unreachable] From this node, for those who watch its tuples.
 * @property {string | null} [since]
 * @property {{id: string, session: number} | null} [main]
 * @property {{id: string, session: number, begun: boolean} | null} [guard]
 * @property {string | null} [blocked_by]
 * @property {number} [quiet_ms]
 * @property {string[]} [settings_differ]
 * @property {Candidate[]} [candidates]
 * @property {{to: string, until: string | null} | null} [pin]
 * @property {string[]} [awaited]
 * @property {Schedule | null} [schedule]
 * @property {Journal | null} [journal]
 * @property {Probes | null} probes
 * @property {{state: string, in_jeopardy: boolean} | null} status
 * @property {{name: string, kind: string, state: string}[]} services
 * @property {Buffer | null} buffer
 * @property {Counters | null} stream
 */

/** @typedef {{groups: Group[], next: string | null, count: number, total: number}} Page */

/**
 * @typedef {object} Leadership
 * @property {number} epoch
 * @property {string} leader_id
 * @property {string} started_at
 * @property {string | null} ended_at
 * @property {string | null} reason
 * @property {string | null} detail
 */

/** @typedef {"good" | "warn" | "bad" | "plain"} Tone */

/**
 * @typedef {object} View
 * @property {string} title
 * @property {import("./poll.js").Poll<any>} data All that it shows of the cluster.
 * @property {() => import("./dom.js").Child} render Null while it has nothing.
 * @property {() => void} [close]
 */

export {};
