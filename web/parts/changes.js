// The changes that an operator can ask for.
import { call, pathOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { doubt, hindrance } from "../lib/meaning.js";
import { sleep } from "../lib/poll.js";
import { confirmChange } from "./confirm.js";
import { muted, name } from "./widgets.js";

/** @import { Attributes, Child } from "../lib/dom.js" */
/** @import { App, Candidate, Group } from "../lib/types.js" */

const HANDOVER_WAIT_MS = 60000;
const DRAIN_POLL_MS = 500;

/**
 * @param {Attributes} state
 * @param {...Child} label
 */
function choice(state, ...label) {
  const input = h("input", { type: "radio", name: "to", required: true, ...state });
  return h("label", { class: "choice" }, input, ...label);
}

/** @param {Candidate} candidate */
function candidateChoice(candidate) {
  const state = { value: candidate.id, disabled: hindrance(candidate) !== null };
  const why = doubt(candidate);
  return choice(state, name(candidate.id), why && muted(why));
}

/**
 * The request names the epoch that was on the screen, so it cannot unseat a later leader. When
 * there is no epoch to name, it must name the new leader.
 * @param {App} app
 * @param {Group} group
 */
export function askHandover(app, group) {
  const others = (group.candidates ?? []).filter(({ id }) => id !== group.main?.id);
  const possible = others.some((candidate) => !hindrance(candidate));
  const anyOther = possible && group.leader_epoch !== null;
  const effect = group.leader_id
    ? [name(group.leader_id), " closes its services first. Then the new leader starts."]
    : "The new leader starts once the work of the old one has ended.";
  confirmChange({
    title: ["Hand over ", name(group.group), "?"],
    body: [
      h("p", {}, possible ? effect : "No other candidate can take this group."),
      anyOther && choice({ value: "", checked: true }, "The best other candidate"),
      others.map(candidateChoice),
    ],
    verb: possible ? "Hand over" : null,
    async run({ form, report, closed }) {
      report("Waiting for the new leader…");
      const path = `${pathOf("groups", group.group)}/handover?timeout=${HANDOVER_WAIT_MS}ms`;
      const json = { to: form.get("to") || undefined, if_epoch: group.leader_epoch ?? undefined };
      const status = await call("POST", path, { json, timeoutMs: HANDOVER_WAIT_MS + 5000 });
      if (!closed.aborted) app.refresh();
      return [name(status.leader_id), ` leads now, with epoch ${status.leader_epoch}.`];
    },
  });
}

/**
 * @param {App} app
 * @param {string} id
 */
export function askDrain(app, id) {
  const nodes = app.roster?.nodes ?? [];
  const led = nodes.reduce((sum, node) => sum + (node.id === id ? node.groups_led : 0), 0);
  const last = !nodes.some((node) => node.id !== id && !node.drained && node.lease_left_ms > 0);
  const warning = last
    ? h("p", { class: "notice bad" }, "No other node can lead: every group loses its leader.")
    : h("p", {}, "A group with no other candidate is left without a leader.");
  const effect = `It gives up ${plural(led, "group")}, and leads nothing until you undo this, `;
  confirmChange({
    title: ["Drain ", name(id), "?"],
    body: [h("p", {}, effect, "even after a restart."), warning],
    verb: "Drain",
    async run({ report, closed }) {
      report("Draining…");
      while (!closed.aborted) {
        const reply = await call("PUT", `${pathOf("nodes", id)}/drain`, {});
        app.refresh();
        if (reply.guards_held === 0) break;
        report(`Waiting for it to close ${plural(reply.guards_held, "group")}…`);
        await sleep(DRAIN_POLL_MS);
      }
      return [name(id), " is drained."];
    },
  });
}

/**
 * @param {App} app
 * @param {string} id
 */
export function askUndrain(app, id) {
  confirmChange({
    title: ["Let ", name(id), " lead again?"],
    body: h("p", {}, "It may take groups that have no leader. No other group moves back to it."),
    verb: "Undo drain",
    async run() {
      await call("DELETE", `${pathOf("nodes", id)}/drain`, {});
      app.refresh();
      return [name(id), " may lead again."];
    },
  });
}
