// Reading a group's stream, and writing to it.
import { GapError, RequestError, UnavailableError } from "./errors.js";
import { RETRY_MS, TIMEOUT_MS, call, groupPath, open, pause, readText } from "./http.js";

/** @typedef {import("./index.js").Item} Item */
/** @typedef {import("./index.js").Line} Line */
/** @typedef {import("./source.js").Source} Source */

const EVENTS = "text/event-stream";
const KEEPALIVE = `${TIMEOUT_MS / 4}ms`;
// A reader that awaits nothing else must not keep the event loop from renewing or ending its term.
const TURN_MS = 20;
const NEWLINE = Buffer.from("\n");

/**
 * Server-sent events are the one form of the stream that has the keys.
 * @param {import("node:http").IncomingMessage} response
 * @returns {AsyncGenerator<Item[]>}
 */
async function* readEvents(response) {
  let unfinished = "";
  /** @type {{key: string | null, kind: string, data: string[]}} */
  let event = { key: null, kind: "", data: [] };
  for await (const chunk of readText(response)) {
    const lines = chunk.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    /** @type {Item[]} */
    const items = [];
    for (const line of lines) {
      if (line.startsWith("data: ")) event.data.push(line.slice("data: ".length));
      else if (line.startsWith("id: ")) event.key = line.slice("id: ".length);
      else if (line.startsWith("event: ")) event.kind = line.slice("event: ".length);
      if (line) continue;
      const { key, kind, data } = event;
      if (kind === "gap") {
        yield items;
        throw new GapError(JSON.parse(data[0]).detail);
      }
      // The node begins a new field at each carriage return of a tuple.
      if (data.length > 0 && !kind) items.push({ key, line: data.join("\r") });
      event = { key: null, kind: "", data: [] };
    }
    // A reader that takes its time is no silence of the node's.
    response.socket?.setTimeout(0);
    yield items;
    response.socket?.setTimeout(TIMEOUT_MS);
  }
}

/**
 * Gives tuples until the signal aborts. The node follows takeovers; this outlasts the node.
 * @param {Source} source
 * @param {import("./index.js").Logger} logger
 * @param {string} group
 * @param {import("./index.js").StreamOptions & {signal: AbortSignal}} options
 * @returns {AsyncGenerator<Item, void, undefined>}
 */
export async function* follow(source, logger, group, { after, from, signal }) {
  /** @type {Record<string, string>} */
  let place = after != null ? { after: String(after) } : from ? { from } : {};
  let complaint = "";
  while (!signal.aborted) {
    const query = new URLSearchParams({ ...place, keepalive: KEEPALIVE });
    const path = `${groupPath(group, "stream")}?${query}`;
    let response;
    try {
      response = await open(source.endpoint(), { path, accept: EVENTS, signal });
      if (!response.headers["content-type"]?.startsWith(EVENTS))
        throw new RequestError("the reply is not a node's", 200);
      complaint = "";
      const { "pgbaton-epoch": epoch, "pgbaton-position": position } = response.headers;
      if (!("after" in place) && epoch && position)
        place = { epoch: String(epoch), position: String(position) };
      // Asking for that again would skip what comes during a break.
      else if (place.from === "now") place = {};
      for await (const items of readEvents(response)) {
        let turnEnds = performance.now() + TURN_MS;
        for (const item of items) {
          if (performance.now() >= turnEnds) {
            await pause(signal, 0);
            turnEnds = performance.now() + TURN_MS;
          }
          if (signal.aborted) return;
          if (item.key !== null) place = { after: item.key };
          else if (place.position) place.position = String(Number(place.position) + 1);
          yield item;
        }
      }
    } catch (error) {
      if (!(error instanceof UnavailableError)) throw error;
      if (!signal.aborted && error.message !== complaint) {
        complaint = error.message;
        logger.warn(`the stream of ${group} broke: ${complaint}; retrying`);
      }
    } finally {
      response?.destroy();
    }
    await pause(signal);
  }
}

/** @param {Line} line */
function encode(line) {
  const text = typeof line === "string" || line instanceof Uint8Array ? line : JSON.stringify(line);
  const bytes = Buffer.from(text);
  const newline = bytes.indexOf(NEWLINE);
  if (newline < 0) return [bytes, NEWLINE];
  if (newline === bytes.length - 1) return [bytes];
  throw new TypeError("a tuple is one line, but this one has a newline inside");
}

/**
 * @param {Source} source
 * @param {string} group
 * @param {Line | Iterable<Line>} lines
 * @param {{timeout: number, closed: AbortSignal}} options
 * @returns {Promise<import("./index.js").Counts>}
 */
export async function send(source, group, lines, { timeout, closed }) {
  if (typeof lines === "object" && Symbol.asyncIterator in lines)
    throw new TypeError("send() takes a batch, not an async iterable");
  const isOne = typeof lines === "string" || lines instanceof Uint8Array;
  const all = isOne || !(Symbol.iterator in lines) ? [lines] : [...lines];
  const body = Buffer.concat(all.flatMap(encode));
  const until = performance.now() + timeout;
  for (;;) {
    const left = Math.round(Math.max(until - performance.now(), RETRY_MS));
    const path = `${groupPath(group, "tuples")}?timeout=${left}ms`;
    try {
      const request = { method: "POST", path, body, timeout: left + 1000 };
      return { conflicts: 0, ...(await call(source.endpoint(), request)) };
    } catch (error) {
      if (!(error instanceof UnavailableError) || performance.now() >= until) throw error;
      await pause(closed);
      if (closed.aborted) throw error;
    }
  }
}
