import { h } from "../lib/dom.js";
import { signIn, state } from "../lib/state.js";
import { name } from "../parts/widgets.js";

/** @param {SubmitEvent} event */
function onsubmit(event) {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.currentTarget);
  const token = String(new FormData(form).get("token")).trim();
  form.reset();
  signIn(token);
}

/** Puts the focus into the field, unless the user has put it elsewhere. */
export function focusToken() {
  if (document.activeElement?.matches("body, main")) document.getElementById("token")?.focus();
}

export function signInForm() {
  const field = { id: "token", name: "token", type: "password", required: true };
  const who = state.nodeName === null ? ["This node"] : ["Node ", name(state.nodeName)];
  return h(
    "form",
    { class: "card sign-in", onsubmit },
    h("h1", {}, who, " needs a token"),
    h(
      "p",
      { class: "muted" },
      "The read token shows everything. The admin token also moves leaders.",
    ),
    h("label", { for: "token" }, "Token"),
    h("input", { ...field, autocomplete: "current-password" }),
    state.tokenRefused &&
      h("p", { class: "notice bad", role: "alert" }, "That is not a token of this node."),
    h("button", { class: "primary" }, "Sign in"),
  );
}
