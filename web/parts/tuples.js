// The tuples that reach this node. It reads lossy ports, so it never slows a producer.
import { asApiError, open, pathOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clock, sentence } from "../lib/format.js";
import { sleep } from "../lib/poll.js";
import { now } from "../lib/time.js";
import { card, empty, muted } from "./widgets.js";

/** @import { App } from "../lib/types.js" */

/** Between them they carry all that arrives, and neither redirects to another node. */
const PORTS = ["when-leader", "when-not-leader"];
const LINES_KEPT = 50;
const LINE_CHARACTERS = 500;
/** Past this in one turn, a port is closed until the next: the view stays fresh and cheap. */
const TURN_BYTES = 64 * 1024;
const TURN_MS = 1000;
const SAMPLE_NOTE_MS = 10000;
const DRAW_MS = 200;

/** Cuts a stream into lines, and keeps only the start of a long one. */
class Splitter {
  #decoder = new TextDecoder();
  #line = "";
  #skipping = false;

  /** @param {Uint8Array} chunk */
  split(chunk) {
    const lines = [];
    for (const [index, piece] of this.#decoder
      .decode(chunk, { stream: true })
      .split("\n")
      .entries()) {
      if (index > 0) {
        if (!this.#skipping) lines.push(this.#line);
        [this.#line, this.#skipping] = ["", false];
      }
      if (this.#skipping) continue;
      this.#line += piece;
      this.#skipping = this.#line.length > LINE_CHARACTERS;
      if (this.#skipping) lines.push(`${this.#line.slice(0, LINE_CHARACTERS)}…`);
    }
    return lines;
  }
}

/**
 * @param {Response} response
 * @param {(lines: string[]) => void} take
 * @returns {Promise<boolean>} Whether it left because too much arrived.
 */
async function readLines(response, take) {
  const reader = /** @type {ReadableStream<Uint8Array>} */ (response.body).getReader();
  const splitter = new Splitter();
  let turn = { startMs: 0, bytes: 0 };
  while (turn.bytes <= TURN_BYTES) {
    const chunk = await reader.read().catch(() => null);
    if (!chunk?.value) return false;
    if (performance.now() - turn.startMs > TURN_MS) turn = { startMs: performance.now(), bytes: 0 };
    turn.bytes += chunk.value.length;
    take(splitter.split(chunk.value));
  }
  return true;
}

export class TupleWatch {
  /** @type {{key: number, atMs: number, text: string}[]} Newest first. */
  #lines = [];
  #serial = 0;
  #sampledAtMs = -Infinity;
  #drawPending = false;
  /** @type {Map<string, string>} Why a port is not open. */
  #trouble = new Map();
  /** @type {AbortController | null} */
  #watching = null;

  /**
   * @param {App} app
   * @param {string} group
   */
  constructor(app, group) {
    this.app = app;
    this.group = group;
  }

  #start() {
    const { signal } = (this.#watching = new AbortController());
    for (const port of PORTS) {
      this.#trouble.set(port, "Connecting…");
      this.#follow(port, signal);
    }
    // A browser allows few connections to one node, and other tabs need them.
    document.addEventListener("visibilitychange", () => this.stop(), { signal });
  }

  stop() {
    this.#watching?.abort();
    this.#watching = null;
  }

  /**
   * @param {string} port
   * @param {AbortSignal} watching
   */
  async #follow(port, watching) {
    const path = `${pathOf("groups", this.group)}/ports/${port}?lossy=true`;
    while (!watching.aborted) {
      const connection = new AbortController();
      try {
        const response = await open(path, {
          signal: AbortSignal.any([watching, connection.signal]),
        });
        this.#trouble.delete(port);
        this.#drawSoon();
        if (await readLines(response, (lines) => this.#add(lines)))
          this.#sampledAtMs = performance.now();
      } catch (error) {
        if (!watching.aborted) this.#trouble.set(port, sentence(asApiError(error).message));
      }
      connection.abort();
      await sleep(TURN_MS);
    }
  }

  /** @param {string[]} texts */
  #add(texts) {
    for (const text of texts.slice(-LINES_KEPT))
      this.#lines.unshift({ key: this.#serial++, atMs: now(), text });
    this.#lines.splice(LINES_KEPT);
    this.#drawSoon();
  }

  async #drawSoon() {
    if (this.#drawPending) return;
    this.#drawPending = true;
    await sleep(DRAW_MS);
    this.#drawPending = false;
    this.app.draw();
  }

  #state() {
    if (!this.#watching) return this.#lines.length > 0 && "Paused";
    const [trouble] = this.#trouble.values();
    const sampled = performance.now() - this.#sampledAtMs < SAMPLE_NOTE_MS;
    return trouble ?? (sampled ? "Live, a sample" : "Live");
  }

  render() {
    const onclick = () => {
      if (this.#watching) this.stop();
      else this.#start();
      this.app.draw();
    };
    const button = h("button", { onclick }, this.#watching ? "Pause" : "Watch");
    const tools = h("div", { class: "tools" }, muted(this.#state()), button);
    const items = this.#lines.map(({ key, atMs, text }) =>
      h("li", { "data-key": key }, muted(clock(atMs)), h("code", {}, text)),
    );
    const hint = this.#watching
      ? "Waiting for tuples."
      : "Watch the tuples that reach this node. It does not slow the stream.";
    const list = h("ol", { class: "tuples", tabindex: 0, "aria-label": "Newest first" }, items);
    return card("tuples", "Tuples", tools, items.length > 0 ? list : empty(hint));
  }
}
