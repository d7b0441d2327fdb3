// How far what the page shows can be believed. Nothing else judges that.
import { TIMEOUT_MS } from "./api.js";
import { REST_MAX_MS } from "./poll.js";
import { state } from "./state.js";
import { now } from "./time.js";

/** Older than this without a failed load: the tab was hidden, or the computer asleep. */
const AGE_MAX_MS = REST_MAX_MS + TIMEOUT_MS;

export function nodeIsGone() {
  return state.self.error?.status === 0;
}

export function databaseIsDown() {
  return !state.self.error && state.self.value?.db_up === false;
}

/** The node has not given the database up yet: it answers from memory while the view times out. */
export function databaseIsSlow() {
  const data = state.view?.data;
  if (state.self.error || data?.error?.status !== 0) return false;
  return state.self.askedAtMs > data.askedAtMs + TIMEOUT_MS / 2;
}

/** Whether this node's leaderships last by the word of its witnesses. */
export function isRiding() {
  return state.self.value?.ride_out?.riding === true;
}

/** Why the last load failed. A missing token is no failure: the page asks for one. */
export function failure() {
  const error = state.self.error ?? state.view?.data.error ?? null;
  return error?.status === 401 ? null : error;
}

/** When the view's data was loaded. Ages count up to this, so they stop when the news does. */
export function asOf() {
  return state.view?.data.loadedAtMs ?? now();
}

/** Whether the view shows data that could not be renewed. */
export function isStale() {
  return state.view?.data.value != null && (failure() !== null || now() - asOf() > AGE_MAX_MS);
}

/** Whether the view has the database's present word, and not just this node's. */
export function isConfirmed() {
  const data = state.view?.data;
  if (!data || databaseIsDown() || isStale()) return false;
  return data.value ? !data.value.partial : data.error?.status === 404;
}

/**
 * What the view's data can tell about a change that was made by a given moment.
 * @param {number} sinceMs By performance.now().
 * @returns {"known" | "loading" | "unknown"}
 */
export function knowledgeSince(sinceMs) {
  if (!isConfirmed()) return "unknown";
  return (state.view?.data.askedAtMs ?? 0) >= sinceMs ? "known" : "loading";
}

/**
 * Whether a node has renewed its lease since a given moment, and so knows what it was given by then.
 * @param {import("./types.js").Session} node From the roster.
 * @param {number} sinceMs By performance.now().
 */
export function heardSince(node, sinceMs) {
  return state.roster.askedAtMs - node.silent_ms >= sinceMs;
}

/** Why nothing can be changed at the moment, or null. */
export function whyLocked() {
  if (!isConfirmed() || !state.self.value) return "What you see may be out of date";
  return state.self.value.access === "admin" ? null : "This needs the admin token";
}
