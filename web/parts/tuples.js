// A group's newest tuples, from whichever node leads. It reads lossily, so it slows no producer.
import { asApiError, open, pathOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { isConfirmed, nodeIsGone } from "../lib/freshness.js";
import { LastLines } from "../lib/last-lines.js";
import { verdict } from "../lib/meaning.js";
import { sleep } from "../lib/poll.js";
import { draw } from "../lib/state.js";
import { card, empty, muted } from "./widgets.js";

/** @import { Group } from "../lib/types.js" */

const LINES_KEPT = 50;
const LINE_CHARACTERS = 500;
const RETRY_MS = 1000;
const DRAW_MS = 200;
/** All windows share a browser's six connections to a node, and their other requests need some. */
const WATCHERS_MAX = 4;

export class TupleWatch {
  #last = new LastLines(LINES_KEPT, LINE_CHARACTERS);
  #drawPending = false;
  /** @type {string | null} Why nothing is being read. */
  #trouble = null;
  /** @type {AbortController | null} */
  #watching = null;

  /** @param {string} group */
  constructor(group) {
    this.group = group;
  }

  #start() {
    const { signal } = (this.#watching = new AbortController());
    this.#trouble = "Connecting…";
    this.#giveWayToLaterWindows(signal);
    document.addEventListener("visibilitychange", () => this.stop(), { signal });
    this.#follow(signal);
  }

  /** @param {string} [why] */
  stop(why = "Paused") {
    this.#watching?.abort();
    this.#watching = null;
    this.#trouble = why;
  }

  /** @param {AbortSignal} watching */
  #giveWayToLaterWindows(watching) {
    const channel = new BroadcastChannel("pgbaton-watchers");
    const id = Math.random();
    const later = new Set();
    channel.onmessage = ({ data }) => {
      if (data.watches) later.add(data.id);
      else later.delete(data.id);
      if (later.size < WATCHERS_MAX) return;
      this.stop(`Paused: ${WATCHERS_MAX} other windows are watching`);
      draw();
    };
    channel.postMessage({ id, watches: true });
    watching.addEventListener("abort", () => {
      channel.postMessage({ id, watches: false });
      channel.close();
    });
  }

  /** @param {AbortSignal} signal */
  async #follow(signal) {
    const path = `${pathOf("groups", this.group)}/stream?lossy=true`;
    while (!signal.aborted) {
      const trouble = await open(path, { signal }).then(
        (response) => this.#read(response),
        (error) => sentence(asApiError(error).message),
      );
      if (signal.aborted) return;
      this.#trouble = trouble;
      draw();
      await sleep(RETRY_MS);
    }
  }

  /**
   * Each reply starts with the last `period`, so its lines replace those of the one before.
   * @param {Response} response
   */
  async #read(response) {
    const reader = /** @type {ReadableStream<Uint8Array>} */ (response.body).getReader();
    const last = new LastLines(LINES_KEPT, LINE_CHARACTERS);
    this.#trouble = null;
    for (;;) {
      this.#drawSoon();
      const chunk = await reader.read().catch(() => null);
      if (!chunk?.value) return "Connecting again…";
      last.add(chunk.value);
      if (last.lines.length > 0) this.#last = last;
    }
  }

  async #drawSoon() {
    if (this.#drawPending) return;
    this.#drawPending = true;
    await sleep(DRAW_MS);
    this.#drawPending = false;
    draw();
  }

  /**
   * The node holds the stream open whatever becomes of its source, so an open one proves nothing.
   * @param {Group} group
   */
  #status(group) {
    const { leader_id, leader_url, journal, status } = group;
    if (this.#trouble || !this.#watching) return this.#trouble;
    if (nodeIsGone()) return "Waiting for the node";
    if (leader_url && group.leader_unreachable)
      return "This node cannot reach the leader; its log says why";
    if (!isConfirmed()) return "May be held up until the database answers";
    if (journal || status?.state === "leading") return "Live";
    if (leader_id === null) return "Waiting for a leader";
    if (!leader_url) return "The leader has no URL to read from";
    return verdict(group).tone === "good" ? "Live" : "Waiting for the leader";
  }

  /** @param {Group} group */
  render(group) {
    const onclick = () => {
      if (this.#watching) this.stop();
      else this.#start();
      draw();
    };
    const button = h("button", { onclick }, this.#watching ? "Pause" : "Watch");
    const tools = h("div", { class: "tools" }, muted(this.#status(group)), button);
    const items = this.#last.lines.map(({ key, text }) =>
      h("li", { "data-key": key }, h("code", {}, text)),
    );
    const hint = this.#watching
      ? "Waiting for tuples."
      : "Watch the group's output, whichever node leads. It does not slow the stream.";
    const list = h("ol", { class: "tuples", tabindex: 0, "aria-label": "Newest first" }, items);
    return card("tuples", "Newest tuples", tools, items.length > 0 ? list : empty(hint));
  }
}
