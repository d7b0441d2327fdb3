// All groups, a page at a time.
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { PAGE_SIZE, loadPage } from "../lib/group-pages.js";
import { doubt, leaseTone, verdict } from "../lib/meaning.js";
import { Poll, sleep } from "../lib/poll.js";
import { groupsHash } from "../lib/route.js";
import { POLL_MS, draw, state } from "../lib/state.js";
import {
  age,
  badge,
  card,
  empty,
  figures,
  groupLink,
  muted,
  name,
  table,
} from "../parts/widgets.js";

/** @import { NumberedPage } from "../lib/group-pages.js" */
/** @import { Query } from "../lib/route.js" */
/** @import { Candidate, Group, Roster, View } from "../lib/types.js" */

const STANDBYS_SHOWN = 4;
const TYPING_MS = 200;

/**
 * @param {Partial<Query>} change
 * @param {"pushState" | "replaceState"} how
 */
function changeQuery(change, how = "pushState") {
  history[how](null, "", groupsHash({ ...state.route.query, page: 1, ...change }));
  // The browser's own event would come later, and undo what was typed meanwhile.
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** @param {Candidate} candidate */
function standby(candidate) {
  const lease = leaseTone(candidate);
  const label = doubt(candidate)?.label;
  const tone = label && lease === "good" ? "warn" : lease;
  const note = label && muted(` ${label.toLowerCase()}`);
  return h("span", { class: `chip ${tone}` }, name(candidate.id), note);
}

/** @param {Group} group */
function otherCandidates({ candidates, leader_id, guard }) {
  if (!candidates) return muted("Unknown");
  const leader = leader_id === null ? null : guard?.session;
  const others = candidates.filter(({ session }) => session !== leader);
  if (others.length === 0) return muted("None");
  const hidden = others.length - STANDBYS_SHOWN;
  const chips = others.slice(0, STANDBYS_SHOWN).map(standby);
  return h("span", { class: "chips" }, chips, hidden > 0 && `+${hidden}`);
}

/** @param {Group} group */
function row(group) {
  const { label, tone, note } = verdict(group);
  return {
    key: group.group,
    cells: [
      groupLink(group.group),
      h("span", {}, badge(label, tone), note && [" ", muted(note)]),
      group.leader_id && name(group.leader_id),
      group.since && age(group.since),
      otherCandidates(group),
    ],
  };
}

/** @param {Roster} roster */
function nodeTroubles({ nodes, drained, lost }) {
  const counts = {
    late: nodes.filter((node) => leaseTone(node) !== "good").length,
    stopping: nodes.filter((node) => node.stopping).length,
    drained: drained.length,
    lost: lost.filter(({ id }) => !nodes.some((node) => node.id === id)).length,
  };
  const notes = Object.entries(counts).filter(([, value]) => value > 0);
  const text = notes.map(([word, value]) => `${count(value)} ${word}`).join(", ");
  return text && h("a", { href: "#/nodes" }, text);
}

/** @param {NumberedPage} page */
function summary({ total, leaderless, partial }) {
  const unknown = partial || state.roster.error !== null;
  const roster = unknown ? null : state.roster.value;
  const alarm = h("span", { class: leaderless > 0 && "toned bad" }, count(leaderless));
  const items = figures([
    [partial ? "Groups known here" : "Groups", count(total)],
    [partial ? "No leader known" : "Without a leader", alarm],
    roster
      ? ["Nodes", count(roster.nodes.length), nodeTroubles(roster)]
      : ["Nodes", muted(unknown ? "Unknown" : "…")],
  ]);
  return h("section", { id: "summary", class: "card", "data-key": "summary" }, items);
}

/** @param {Event} event */
async function onSearchInput(event) {
  const input = /** @type {HTMLInputElement} */ (event.target);
  const typed = input.value;
  await sleep(TYPING_MS);
  if (input.value !== typed || !input.isConnected) return;
  const [old, search] = [state.route.query.search, typed.trim()];
  // Back undoes a whole search, and not each letter of it.
  if (search !== old) changeQuery({ search }, old ? "replaceState" : "pushState");
}

function filters() {
  const { search, leaderless } = state.route.query;
  const onclick = () => changeQuery({ leaderless: !leaderless });
  const field = { id: "search", type: "search", value: search, maxlength: 200 };
  const labels = { placeholder: "Search", "aria-label": "Search", "aria-keyshortcuts": "/" };
  return h(
    "div",
    { class: "tools" },
    h("input", { ...field, ...labels, oninput: onSearchInput }),
    h("button", { onclick, "aria-pressed": String(leaderless) }, "Without a leader"),
  );
}

/** @param {NumberedPage} page */
function pager({ query, groups, matches, total }) {
  const pages = Math.ceil(matches / PAGE_SIZE);
  /** @type {(text: string, page: number) => HTMLElement} */
  const button = (text, page) => {
    const exists = page >= 1 && page <= pages;
    const onclick = () => exists && changeQuery({ page });
    // A disabled button would lose the focus on the last page.
    return h("button", { onclick, "aria-disabled": String(!exists) }, text);
  };
  const first = (query.page - 1) * PAGE_SIZE + 1;
  const shown = pages > 1 && `${count(first)}–${count(first + groups.length - 1)} of `;
  const among = matches < total && ` that match, out of ${count(total)}`;
  return h(
    "div",
    { class: "card-foot" },
    muted(shown, plural(matches, "group"), among),
    pages > 1 && [
      h("p", { class: "muted" }, `Page ${count(query.page)} of ${count(pages)}`),
      button("Previous", query.page - 1),
      button("Next", query.page + 1),
    ],
  );
}

/** @param {NumberedPage} page One without groups. */
function whyEmpty({ query, matches, total, partial }) {
  if (matches > 0) return "The groups have just changed. Loading…";
  if (partial) return "This node knows of no such group.";
  if (total === 0) return "No node has joined a group yet.";
  return query.leaderless && !query.search ? "Every group has a leader." : "No group matches.";
}

/** @returns {View} */
export function groupsView() {
  const data = new Poll(POLL_MS, (signal) => loadPage(state.route.query, signal), draw);
  return {
    title: "Groups",
    data,
    render() {
      const page = data.value;
      const title = h("h1", { class: "unseen" }, "Groups");
      // The filters stay, since a search that the node refuses must be open to correction.
      if (!page) return data.error && [title, card("groups", "Groups", filters())];
      const columns = ["Group", "State", "Leader", "For", "Other candidates"];
      const rows = page.groups.map(row);
      const list = rows.length > 0 ? table(columns, rows) : empty(whyEmpty(page));
      return [title, summary(page), card("groups", "Groups", filters(), list, pager(page))];
    },
  };
}
