import { hasToken, setToken } from "../lib/api.js";
import { h } from "../lib/dom.js";

/**
 * @param {boolean} checking A token has been given, and the node has not judged it yet.
 * @param {() => void} done
 */
export function signIn(checking, done) {
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    const form = new FormData(/** @type {HTMLFormElement} */ (event.currentTarget));
    setToken(String(form.get("token")).trim());
    done();
  }
  const field = { id: "token", name: "token", type: "password", required: true };
  const refused = hasToken() && !checking;
  return h(
    "form",
    { class: "card sign-in", onsubmit },
    h("h1", {}, "This node needs a token"),
    h(
      "p",
      { class: "muted" },
      "The read token shows everything. The admin token also moves leaders.",
    ),
    h("label", { for: "token" }, "Token"),
    h("input", { ...field, autocomplete: "current-password" }),
    refused && h("p", { class: "notice bad", role: "alert" }, "That is not a token of this node."),
    h("button", { class: "primary" }, "Sign in"),
  );
}
