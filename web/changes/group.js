// The changes to one group: handover, pin and forget.
import { call, pathOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, plural } from "../lib/format.js";
import { doubt, obstacle, poorFeed, verdict } from "../lib/meaning.js";
import { muted, name, notice } from "../parts/widgets.js";
import { SHORT_WAIT, choice, openDialog } from "./dialog.js";

/** @import { Candidate, Group } from "../lib/types.js" */
/** @import { Choices, Outcome } from "./dialog.js" */
/** @typedef {() => Group | null} Latest The group as the view has it; null once it is gone. */

const PIN_TIMES = { "1h": "For an hour", "24h": "For a day", "": "Until it is unpinned" };
/** A large journal is deleted in many steps, for as long as the request stays open. */
const FORGET_WAIT_MS = 600000;

/**
 * @param {Group} group
 * @param {Candidate} candidate
 * @param {Choices} choices
 */
function candidateChoice(group, candidate, choices) {
  const { id, session, host } = candidate;
  const twin = id === group.main?.id && session !== group.main.session;
  const why = twin
    ? `on ${host} has the leader's name, so it cannot be chosen by name`
    : (doubt(candidate)?.why ?? poorFeed(group, candidate));
  const field = { name: "to", value: id, disabled: twin || obstacle(candidate) !== null };
  return choice(choices, field, name(id), why && [" ", muted(why)]);
}

/**
 * @param {Group} group
 * @param {Candidate[]} takers Those of whom one will get the group.
 */
function feedWarning(group, takers) {
  if (takers.length === 0 || !takers.every((each) => poorFeed(group, each))) return null;
  const who = takers.length === 1 ? [name(takers[0].id), " is not"] : ["None of them is"];
  return notice("warn", who, " being fed. The group's consumers would get no new tuples from it.");
}

/**
 * @param {Group} group
 * @returns {Outcome | null} Null once a leader has begun.
 */
function moving(group) {
  if (group.leader_id !== null && group.guard?.begun) return null;
  const { tone, note } = verdict(group);
  return [tone, `Waiting for the new leader. ${note}.`];
}

/**
 * The request names the epoch that was on the screen, so it cannot unseat a later leader. When
 * there is no epoch to name, it must name the new leader.
 * @param {Group} before
 * @param {Latest} latest
 */
export function askHandover(before, latest) {
  const epoch = before.leader_epoch;
  openDialog({
    title: ["Hand over ", name(before.group), "?"],
    defaults: epoch === null ? {} : { to: "" },
    ask(choices) {
      const group = { ...(latest() ?? before), main: before.main };
      const others = (group.candidates ?? []).filter(
        ({ session }) => session !== before.main?.session,
      );
      const able = others.filter((candidate) => !obstacle(candidate));
      const effect = before.leader_id
        ? [name(before.leader_id), " closes its services first. Then the new leader starts."]
        : "The new leader starts once the work of the old one has ended.";
      const best = able.length > 0 && epoch !== null;
      const takers = able.filter(({ id }) => choices.to === "" || choices.to === id);
      const body = [
        h("p", {}, able.length > 0 ? effect : "No other candidate can take this group."),
        best && choice(choices, { name: "to", value: "" }, "The best other candidate"),
        others.map((candidate) => candidateChoice(group, candidate, choices)),
        feedWarning(group, takers),
        group.pin && h("p", {}, "The pin goes with the group."),
      ];
      return { body, verb: able.length > 0 ? "Hand over" : null };
    },
    send({ to }) {
      const json = { to: to || undefined, if_epoch: epoch ?? undefined };
      return call("POST", `${pathOf("groups", before.group)}/handover?${SHORT_WAIT}`, { json });
    },
    outcome({ to }) {
      const group = latest();
      if (!group) return null;
      const unmoved = group.main?.session === before.main?.session;
      if (unmoved && group.leader_epoch === epoch) return null;
      const leader = name(group.leader_id ?? "");
      if (moving(group)) return moving(group);
      if (unmoved) return ["bad", ["The group came back to ", leader, ". The history says why."]];
      if (to && to !== group.leader_id)
        return ["bad", [leader, " leads instead of ", name(to), ". The history says why."]];
      return ["good", [leader, ` leads now, with epoch ${group.leader_epoch}.`]];
    },
  });
}

/**
 * @param {Group} before
 * @param {Latest} latest
 */
export function askPin(before, latest) {
  const path = `${pathOf("groups", before.group)}/pin?${SHORT_WAIT}`;
  openDialog({
    title: ["Pin ", name(before.group), "?"],
    defaults: { to: before.main?.id ?? "", for: "1h" },
    ask(choices) {
      const group = latest() ?? before;
      const candidates = group.candidates ?? [];
      const times = Object.entries(PIN_TIMES).map(([value, text]) =>
        choice(choices, { name: "for", value }, text),
      );
      const nodes = candidates.map((candidate) => candidateChoice(group, candidate, choices));
      const takers = candidates.filter(({ id }) => id === choices.to);
      const body = [
        notice("warn", "There is no failover: while that node cannot lead, nobody does."),
        h("fieldset", {}, h("legend", {}, "To"), nodes),
        h("fieldset", {}, h("legend", {}, "How long"), times),
        feedWarning(group, takers),
      ];
      return { body, verb: candidates.some((each) => !obstacle(each)) ? "Pin" : null };
    },
    send: (choices) => call("PUT", path, { json: { ...choices, for: choices.for || undefined } }),
    outcome({ to }) {
      const group = latest();
      if (!group || group.pin?.to !== to) return null;
      return moving(group) ?? ["good", ["It is pinned to ", name(to), ", which leads."]];
    },
    undone: "The pin has since ended, or been changed.",
  });
}

/**
 * @param {Group} before
 * @param {Latest} latest
 */
export function askUnpin(before, latest) {
  const effect = "Any candidate may take the group again.";
  openDialog({
    title: ["Unpin ", name(before.group), "?"],
    ask: () => ({ body: h("p", {}, effect), verb: "Unpin" }),
    send: () => call("DELETE", `${pathOf("groups", before.group)}/pin`, {}),
    outcome: () => (latest()?.pin ? null : ["good", "It is no longer pinned."]),
    undone: "It has since been pinned again.",
  });
}

/**
 * @param {Group} before
 * @param {Latest} latest
 */
export function askForget(before, latest) {
  openDialog({
    title: ["Forget ", name(before.group), "?"],
    ask(choices) {
      const { candidates = [], journal } = latest() ?? before;
      if (candidates.length > 0) {
        const why = `It still has ${plural(candidates.length, "candidate")}. Stop them first.`;
        return { body: h("p", {}, why), verb: null };
      }
      const effect = "This deletes its history, its pin and the record of its jobs, ";
      const consent = { type: "checkbox", name: "journal", value: "true", required: true };
      const body = [
        h("p", {}, effect, "which could then run again. It cannot be undone."),
        journal &&
          choice(
            choices,
            consent,
            `Also delete its journal of ${plural(journal.tuples, "tuple")} `,
            `(${bytes(journal.bytes)}), and its consumers' positions`,
          ),
      ];
      return { body, verb: "Forget" };
    },
    send({ journal = "false" }) {
      const path = `${pathOf("groups", before.group)}?journal=${journal}`;
      return call("DELETE", path, { timeoutMs: FORGET_WAIT_MS });
    },
    outcome({ journal }, { error }) {
      if (!latest()) return ["good", [name(before.group), " is forgotten."]];
      if (!error || !journal) return null;
      const rest = "Part of the journal may be deleted already. Forget it again for the rest.";
      return ["warn", `It did not finish: ${error.message}. ${rest}`];
    },
    undone: "A node has since joined it again.",
  });
}
