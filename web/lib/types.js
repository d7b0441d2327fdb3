// The replies that the dashboard reads, as far as it reads them. /openapi.json has every field.

/**
 * @typedef {object} Self
 * @property {string} id
 * @property {string} path
 * @property {string} version
 * @property {boolean} db_up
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
 */

/**
 * @typedef {Session & {version: string, started_at: string, groups_led: number,
 *   groups_closing: number}} Member
 */
/** @typedef {{nodes: Member[], drained: string[]}} Roster */

/**
 * @typedef {Session & {priority: number, ready: boolean, settings: Record<string, unknown> | null}}
 *   Candidate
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
 * @property {number | null} leader_epoch
 * @property {string | null} [since]
 * @property {{id: string, session: number} | null} [main]
 * @property {{id: string, session: number} | null} [guard]
 * @property {string | null} [blocked_by]
 * @property {number} [quiet_ms]
 * @property {string[]} [settings_differ]
 * @property {Candidate[]} [candidates]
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
 * What the shell shares with its views.
 * @typedef {object} App
 * @property {Self | null} self
 * @property {Roster | null} roster
 * @property {string | null} locked Why nothing can be changed at the moment.
 * @property {() => void} draw
 * @property {() => void} refresh Loads again at once.
 */

/**
 * @typedef {object} View
 * @property {string} title
 * @property {(signal: AbortSignal) => Promise<void>} load
 * @property {() => import("./dom.js").Child} render
 * @property {() => void} [close]
 */

export {};
