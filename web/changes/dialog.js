// Asks before a change, sends it once, and from then on tells what the view's data says of it. So
// a lost answer, a slow node and somebody else's change all end in the true state.
import { asApiError } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { isConfirmed, knowledgeSince, whyLocked } from "../lib/freshness.js";
import { Poll } from "../lib/poll.js";
import { closeDialog, draw, refresh, state } from "../lib/state.js";
import { muted } from "../parts/widgets.js";

/** @import { ApiError } from "../lib/api.js" */
/** @import { Attributes, Child } from "../lib/dom.js" */
/** @import { Tone } from "../lib/types.js" */

/** @typedef {Record<string, string>} Choices The form's fields. */
/** @typedef {[Tone, Child]} Outcome */

/**
 * @typedef {object} Attempt
 * @property {number | null} endedAtMs When the request ended, by performance.now().
 * @property {any} reply
 * @property {ApiError | null} error
 * @property {boolean} tookEffect The reply, or the data at some time since, has shown that.
 */

/**
 * @typedef {object} Change
 * @property {Child} title
 * @property {Choices} [defaults]
 * @property {(signal: AbortSignal) => Promise<any>} [preview] Loads what the question needs.
 * @property {(choices: Choices, preview: any) => {body: Child, verb: string | null}} ask
 *   Without a verb, the change is not possible.
 * @property {(choices: Choices) => Promise<any>} send
 * @property {(choices: Choices, attempt: Attempt) => Outcome | null} outcome
 *   From data loaded after the request; null if the change is not in force.
 * @property {Child} [undone] What to say if it was in force, and no longer is.
 */

/**
 * @typedef {object} Dialog
 * @property {Change} change
 * @property {Choices} choices
 * @property {Poll<any> | null} preview
 * @property {Attempt | null} attempt
 */

const PREVIEW_MS = 5000;
/** For a request that would wait for a move. The move goes on, and the data shows it. */
export const SHORT_WAIT = "timeout=500ms";
const GOES_ON = 504;

/** @param {Change} change */
export function openDialog(change) {
  const preview = change.preview ? new Poll(PREVIEW_MS, change.preview, draw) : null;
  state.dialog = { change, choices: change.defaults ?? {}, preview, attempt: null };
  preview?.start();
  draw();
}

/**
 * A radio button, unless `field` has another type.
 * @param {Choices} choices
 * @param {{name: string, value: string} & Attributes} field
 * @param {...Child} label
 */
export function choice(choices, field, ...label) {
  const checked = choices[field.name] === field.value && !field.disabled;
  const input = h("input", { type: "radio", required: true, checked, ...field });
  const key = `${field.name} ${field.value} ${field.disabled}`;
  return h("label", { class: "choice", "data-key": key }, input, h("span", {}, ...label));
}

/** @param {Dialog} dialog */
async function send(dialog) {
  /** @type {Attempt} */
  const attempt = { endedAtMs: null, reply: null, error: null, tookEffect: false };
  dialog.attempt = attempt;
  dialog.preview?.stop();
  draw();
  try {
    attempt.reply = await dialog.change.send(dialog.choices);
  } catch (error) {
    attempt.error = asApiError(error);
  }
  attempt.tookEffect = !attempt.error || attempt.error.status === GOES_ON;
  attempt.endedAtMs = performance.now();
  refresh();
  draw();
}

/**
 * @param {Dialog} dialog
 * @param {Attempt} attempt
 * @returns {Outcome}
 */
function judge({ change, choices }, attempt) {
  const { endedAtMs, error } = attempt;
  // The detail may begin with a node's name, which must keep its case.
  if (error && error.status >= 400 && error.status < 500)
    return ["bad", `The node answered: ${error.message}.`];
  const knowledge = endedAtMs === null ? "loading" : knowledgeSince(endedAtMs);
  if (knowledge === "loading") return ["plain", "Working…"];
  if (knowledge === "unknown") {
    const known = attempt.tookEffect
      ? "The change was made, but how it stands now is not known."
      : "It is not known yet whether the change was made.";
    return ["warn", `${known} This will say once the node and its database answer.`];
  }
  const outcome = change.outcome(choices, attempt);
  attempt.tookEffect ||= outcome !== null;
  if (outcome) return outcome;
  if (attempt.tookEffect) return ["warn", change.undone ?? "The change has since been undone."];
  return ["bad", `The change was not made: ${error?.message}.`];
}

/** @param {Dialog} dialog */
function question({ change, choices, preview }) {
  /** @param {string} why */
  const impossible = (why) => ({ body: h("p", {}, muted(why)), verb: null });
  const data = state.view?.data;
  if (!data?.value) return impossible("The group no longer exists.");
  if (data.value.partial) return impossible("This needs the database.");
  if (!preview || preview.value) return change.ask(choices, preview?.value);
  if (preview.error) return impossible(sentence(preview.error.message));
  return impossible("Looking at what would happen…");
}

/**
 * The focus starts on Cancel and returns there, so that a key that is held down changes nothing.
 * @param {Dialog} dialog
 * @param {HTMLDialogElement} element
 */
function form(dialog, element) {
  const { attempt } = dialog;
  const { body, verb } = attempt ? { body: null, verb: null } : question(dialog);
  const locked = (verb !== null || !isConfirmed()) && whyLocked();
  const [tone, text] = attempt ? judge(dialog, attempt) : ["warn", locked && `${locked}.`];
  /** @param {Event} event */
  function onchange(event) {
    const fields = [...new FormData(/** @type {HTMLFormElement} */ (event.currentTarget))];
    dialog.choices = Object.fromEntries(fields.map(([name, value]) => [name, String(value)]));
    draw();
  }
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    if (!verb || locked) return;
    element.querySelector("button")?.focus();
    send(dialog);
  }
  const cancel = { type: "button", autofocus: true, onclick: () => element.close() };
  const submit = { class: "primary", "data-key": "submit", disabled: Boolean(locked) };
  return h(
    "form",
    { onchange, onsubmit },
    h("h2", { id: "question" }, dialog.change.title),
    body && h("fieldset", {}, body),
    h("p", { role: "status", class: text && `notice ${tone}` }, text),
    h(
      "div",
      { class: "buttons" },
      h("button", cancel, attempt ? "Close" : "Cancel"),
      verb && h("button", submit, verb),
    ),
  );
}

/** @type {Dialog | null} The one that the element was opened for. */
let shown = null;

/** @param {HTMLDialogElement} element */
export function paintDialog(element) {
  // The user closes the element, by Cancel or Escape, and its event may come after a redraw.
  if (state.dialog && state.dialog === shown && !element.open) closeDialog();
  if (state.dialog !== shown) {
    element.close();
    element.replaceChildren();
  }
  shown = state.dialog;
  if (!shown) return;
  patch(element, form(shown, element));
  element.onclose = draw;
  if (!element.open) element.showModal();
}
