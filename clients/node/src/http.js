// Requests to a node, over a Unix socket or at a URL.
import http from "node:http";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";

import { GapError, RequestError, UnavailableError, messageOf } from "./errors.js";

export const TIMEOUT_MS = 10_000;
export const RETRY_MS = 100;

/**
 * @typedef {object} Endpoint
 * @property {string} url http://, https:// or unix:PATH
 * @property {string} [token]
 * @property {Buffer} [ca]
 *
 * @typedef {object} Request
 * @property {string} path
 * @property {string} [method]
 * @property {string | Buffer} [body]
 * @property {string} [accept]
 * @property {number} [timeout] the longest silence
 * @property {AbortSignal} [signal]
 */

/** @param {string[]} parts the group's name, and what follows it */
export function groupPath(...parts) {
  return `/groups/${parts.map(encodeURIComponent).join("/")}`;
}

/**
 * Waits before another attempt, or until the signal aborts.
 * @param {AbortSignal} signal
 */
export async function pause(signal, ms = RETRY_MS) {
  await sleep(ms, null, { signal }).catch(() => {});
}

/** @param {unknown} cause */
function unavailable(cause) {
  return new UnavailableError(`no answer from the node: ${messageOf(cause)}`, { cause });
}

/**
 * @param {http.IncomingMessage} response
 * @returns {AsyncGenerator<string>}
 */
export async function* readText(response) {
  try {
    yield* response.setEncoding("utf8");
  } catch (error) {
    throw unavailable(error);
  }
}

/**
 * @param {http.IncomingMessage} response
 * @returns {Promise<any>} undefined if it is not JSON
 */
async function readJson(response) {
  let text = "";
  for await (const chunk of readText(response)) text += chunk;
  try {
    return JSON.parse(text || "null");
  } catch {
    return undefined;
  }
}

/**
 * @param {Endpoint} endpoint
 * @param {Request} request
 * @returns {Promise<http.IncomingMessage>}
 */
function exchange({ url, token, ca }, { path, method, body, accept, timeout, signal }) {
  const isUnix = url.startsWith("unix:");
  const base = new URL(isUnix ? "http://localhost" : url);
  return new Promise((resolve, reject) => {
    const outgoing = (base.protocol === "https:" ? https : http).request(base, {
      socketPath: isUnix ? url.slice("unix:".length) : undefined,
      path: base.pathname.replace(/\/+$/, "") + path,
      method,
      headers: { accept: accept ?? "*/*", ...(token && { authorization: `Bearer ${token}` }) },
      agent: false,
      timeout: timeout ?? TIMEOUT_MS,
      signal,
      ca,
    });
    outgoing.on("response", resolve);
    outgoing.on("error", (error) => reject(unavailable(error)));
    outgoing.on("timeout", () => outgoing.destroy(new Error("timed out")));
    outgoing.end(body);
  });
}

/**
 * Gives a successful reply, whose body is still to be read.
 * @param {Endpoint} endpoint
 * @param {Request} request
 */
export async function open(endpoint, request) {
  const response = await exchange(endpoint, request);
  const status = response.statusCode ?? 0;
  if (status < 300) return response;
  const detail = (await readJson(response))?.detail ?? `HTTP status ${status}`;
  if (status === 410) throw new GapError(detail);
  if (status >= 502 && status <= 504) throw new UnavailableError(detail);
  throw new RequestError(detail, status);
}

/**
 * Gives the JSON of a successful reply.
 * @param {Endpoint} endpoint
 * @param {Request} request
 */
export async function call(endpoint, request) {
  const json = await readJson(await open(endpoint, request));
  if (json === undefined) throw new RequestError("the reply is not a node's", 200);
  return json;
}
