import { asApiError } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { sentence } from "../lib/format.js";

/** @import { Child } from "../lib/dom.js" */

/**
 * @typedef {object} Attempt
 * @property {FormData} form
 * @property {(progress: Child) => void} report
 * @property {AbortSignal} closed The dialog has been closed; what was sent is not withdrawn.
 */

/**
 * Asks before a change, then shows its progress and outcome. The focus starts on Cancel, so that
 * a key that is held down changes nothing.
 * @param {object} question
 * @param {Child} question.title
 * @param {Child} question.body
 * @param {string | null} question.verb Null if the change is not possible.
 * @param {(attempt: Attempt) => Promise<Child>} question.run Returns what to say on success.
 */
export function confirmChange({ title, body, verb, run }) {
  const closing = new AbortController();
  const fields = h("fieldset", {}, body);
  const outcome = h("p", { role: "status" });
  const cancel = h("button", { type: "button", autofocus: true }, "Cancel");
  const submit = h("button", { class: "primary", hidden: verb === null }, verb);
  const buttons = h("div", { class: "buttons" }, cancel, submit);
  const form = h("form", {}, h("h2", { id: "question" }, title), fields, outcome, buttons);
  const dialog = h("dialog", { "aria-labelledby": "question" }, form);

  /** @type {(tone: string, content: Child) => void} */
  const say = (tone, content) => {
    outcome.className = `notice ${tone}`;
    patch(outcome, content);
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    if (submit.hidden) return;
    const data = new FormData(form);
    cancel.textContent = "Close";
    cancel.focus();
    fields.disabled = submit.hidden = true;
    run({ form: data, report: (text) => say("plain", text), closed: closing.signal }).then(
      (text) => say("good", text),
      (thrown) => {
        const { status, message } = asApiError(thrown);
        const doubt = status === 0 && " The change may have been made all the same.";
        say("bad", [sentence(message), doubt]);
      },
    );
  };
  cancel.onclick = () => dialog.close();
  dialog.onclose = () => {
    closing.abort();
    dialog.remove();
  };
  document.body.append(dialog);
  dialog.showModal();
}
