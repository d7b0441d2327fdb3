// Requests to the node that served the page. URLs are relative, so a proxy may add a prefix.
import { learnTime } from "./time.js";

const TOKEN_KEY = "pgbaton-token";
export const TIMEOUT_MS = 5000;

export class ApiError extends Error {
  /**
   * @param {number} status 0 if the node did not answer.
   * @param {string} detail
   * @param {string} [node] Its name, if it gave that.
   */
  constructor(status, detail, node) {
    super(detail);
    this.status = status;
    this.node = node;
  }
}

/**
 * Lets the dashboard's own bugs through.
 * @param {unknown} error
 */
export function asApiError(error) {
  if (error instanceof ApiError) return error;
  throw error;
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN_KEY) !== null;
}

/** @param {string | null} token Kept for this tab only. */
export function setToken(token) {
  if (token) sessionStorage.setItem(TOKEN_KEY, token);
  else sessionStorage.removeItem(TOKEN_KEY);
}

/** @returns {Record<string, string>} */
function credentials() {
  const token = sessionStorage.getItem(TOKEN_KEY);
  if (!token) return {};
  // A header is a string of bytes.
  return { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` };
}

/**
 * @param {"groups" | "nodes"} kind
 * @param {string} name
 */
export function pathOf(kind, name) {
  if (name === "." || name === "..")
    throw new ApiError(400, `a browser cannot put "${name}" in a URL; use the pgbaton command`);
  return `${kind}/${encodeURIComponent(name)}`;
}

/** @param {unknown} error */
function noAnswer(error) {
  if (error instanceof ApiError) return error;
  const late = error instanceof DOMException && error.name === "TimeoutError";
  return new ApiError(0, late ? "the node did not answer in time" : "the node cannot be reached");
}

/** @param {Response} response */
async function refusal(response) {
  if (!response.headers.get("Content-Type")?.startsWith("application/problem+json"))
    return new ApiError(0, `a proxy answered ${response.status} in place of the node`);
  const { detail, id } = await response.json();
  return new ApiError(response.status, detail, id);
}

/**
 * Resolves once the headers of a success have arrived, and throws an ApiError otherwise.
 * @param {string} path
 * @param {RequestInit} init
 */
export async function open(path, init) {
  try {
    const headers = { ...credentials(), ...init.headers };
    const response = await fetch(path, { ...init, headers, cache: "no-store" });
    if (!response.ok) throw await refusal(response);
    learnTime(response.headers.get("Date"));
    return response;
  } catch (error) {
    throw noAnswer(error);
  }
}

/**
 * @param {string} method
 * @param {string} path
 * @param {{signal?: AbortSignal, json?: object, timeoutMs?: number}} options
 * @returns {Promise<any>} The JSON of the reply.
 */
export async function call(method, path, { signal, json, timeoutMs = TIMEOUT_MS }) {
  const response = await open(path, {
    method,
    signal: AbortSignal.any([AbortSignal.timeout(timeoutMs), ...(signal ? [signal] : [])]),
    ...(json && { body: JSON.stringify(json), headers: { "Content-Type": "application/json" } }),
  });
  return response.json().catch((error) => Promise.reject(noAnswer(error)));
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 */
export function get(path, signal) {
  return call("GET", path, { signal });
}
