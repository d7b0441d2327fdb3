// All groups, a page at a time. The node searches and filters, a stretch of groups per request.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { doubt, freshness, verdict } from "../lib/meaning.js";
import { sleep } from "../lib/poll.js";
import { age, badge, card, empty, figures, muted, name, table } from "../parts/widgets.js";

/** @import { App, Candidate, Group, Page, Roster, View } from "../lib/types.js" */

const PAGE_SIZE = 50;
const STANDBYS_SHOWN = 4;
const TYPING_MS = 200;

/** Outlives the view, so that Back returns to the same page. */
const query = {
  search: "",
  leaderless: false,
  /** @type {string[]} The `after` of each page that led here. */
  trail: [],
};

/**
 * Follows `next` until there is one match more than a page, so Next never leads to an empty one.
 * @param {Record<string, string>} filter
 * @param {string} after
 * @param {AbortSignal} signal
 * @returns {Promise<Page>}
 */
async function loadPage(filter, after, signal) {
  /** @type {Page} */
  const page = { groups: [], next: after, count: 0, total: 0 };
  while (page.next !== null && page.groups.length <= PAGE_SIZE) {
    const limit = String(PAGE_SIZE + 1 - page.groups.length);
    const parameters = new URLSearchParams({ ...filter, limit, after: page.next });
    /** @type {Page} */
    const part = await get(`groups?${parameters}`, signal);
    Object.assign(page, part, { groups: [...page.groups, ...part.groups] });
  }
  if (page.groups.splice(PAGE_SIZE).length > 0) page.next = page.groups[PAGE_SIZE - 1].group;
  return { ...page, count: page.groups.length };
}

/** @param {AbortSignal} signal */
async function countLeaderless(signal) {
  let sum = 0;
  for (let /** @type {string | null} */ after = ""; after !== null; ) {
    /** @type {Page} */
    const part = await get(
      `groups?leaderless=true&count=true&after=${encodeURIComponent(after)}`,
      signal,
    );
    sum += part.count;
    after = part.next;
  }
  return sum;
}

/** @param {Candidate} candidate */
function standby(candidate) {
  const fresh = freshness(candidate);
  const why = doubt(candidate);
  const tone = why && fresh === "good" ? "warn" : fresh;
  const note = why && muted(` ${why.toLowerCase()}`);
  return h("span", { class: `chip ${tone}` }, name(candidate.id), note);
}

/** @param {Group} group */
function row(group) {
  const { label, tone, note } = verdict(group);
  const leader = group.leader_id === null ? null : group.guard?.session;
  const others = (group.candidates ?? []).filter(({ session }) => session !== leader);
  const hidden = others.length - STANDBYS_SHOWN;
  const chips = others.slice(0, STANDBYS_SHOWN).map(standby);
  return {
    key: group.group,
    cells: [
      h("a", { href: `#/groups/${encodeURIComponent(group.group)}` }, name(group.group)),
      h("span", {}, badge(label, tone), note && [" ", muted(note)]),
      group.leader_id && name(group.leader_id),
      group.since && age(group.since),
      h(
        "span",
        { class: "chips" },
        others.length ? chips : muted("None"),
        hidden > 0 && `+${hidden}`,
      ),
    ],
  };
}

/**
 * @param {number} groups
 * @param {number} leaderless
 * @param {Roster | null} roster
 */
function summary(groups, leaderless, roster) {
  /** @type {(value: number, tone: string) => HTMLElement} */
  const alarm = (value, tone) => h("span", { class: value > 0 && `toned ${tone}` }, count(value));
  const late = roster?.nodes.filter((node) => freshness(node) !== "good").length ?? 0;
  const notes = [
    late > 0 && `${late} late`,
    roster?.drained.length && `${roster.drained.length} drained`,
  ];
  const items = figures([
    ["Groups", count(groups)],
    ["Without a leader", alarm(leaderless, "bad")],
    ["Nodes", roster ? count(roster.nodes.length) : "…", notes.filter(Boolean).join(", ")],
  ]);
  return h("section", { id: "summary", class: "card", "data-key": "summary" }, items);
}

/** @param {App} app */
function filters(app) {
  /** @param {Event} event */
  async function oninput(event) {
    const input = /** @type {HTMLInputElement} */ (event.target);
    const typed = input.value;
    await sleep(TYPING_MS);
    if (input.value !== typed) return;
    Object.assign(query, { search: typed.trim(), trail: [] });
    app.refresh();
  }
  function onclick() {
    Object.assign(query, { leaderless: !query.leaderless, trail: [] });
    app.refresh();
  }
  const field = { id: "search", type: "search", value: query.search, maxlength: 200, oninput };
  return h(
    "div",
    { class: "tools" },
    h("input", {
      ...field,
      placeholder: "Search",
      "aria-label": "Search",
      "aria-keyshortcuts": "/",
    }),
    h("button", { onclick, "aria-pressed": String(query.leaderless) }, "Without a leader"),
  );
}

/**
 * @param {App} app
 * @param {Page} page
 * @param {string[]} trail That of `page`.
 */
function pager(app, page, trail) {
  /** @type {(text: string, to: string[] | null) => HTMLElement} */
  const button = (text, to) => {
    const onclick = () => {
      if (!to) return;
      query.trail = to;
      app.refresh();
    };
    // A disabled button would lose the focus on the last page.
    return h("button", { onclick, "aria-disabled": String(!to) }, text);
  };
  const paged = trail.length > 0 || page.next !== null;
  const some = page.count < page.total && `${count(page.count)} of `;
  return h(
    "div",
    { class: "card-foot" },
    muted(some, plural(page.total, "group"), paged && `, page ${trail.length + 1}`),
    paged && [
      button("Previous", trail.length > 0 ? trail.slice(0, -1) : null),
      button("Next", page.next === null ? null : [...trail, page.next]),
    ],
  );
}

/**
 * @param {App} app
 * @returns {View}
 */
export function groupsView(app) {
  /** @type {{page: Page, trail: string[], leaderless: number} | null} */
  let shown = null;
  return {
    title: "Groups",
    async load(signal) {
      const { search, leaderless, trail } = query;
      const filter = { search, leaderless: String(leaderless) };
      const page = await loadPage(filter, trail.at(-1) ?? "", signal);
      const unled =
        page.count === page.total
          ? page.groups.filter((group) => group.leader_id === null).length
          : await countLeaderless(signal);
      shown = { page, trail, leaderless: unled };
    },
    render() {
      if (!shown) return null;
      const { page, trail, leaderless } = shown;
      const columns = ["Group", "State", "Leader", "For", "Other candidates"];
      const none = page.total > 0 ? "No group matches." : "No node has joined a group yet.";
      const list = page.groups.length > 0 ? table(columns, page.groups.map(row)) : empty(none);
      return [
        h("h1", { class: "unseen" }, "Groups"),
        summary(page.total, leaderless, app.roster),
        card("groups", "Groups", filters(app), list, pager(app, page, trail)),
      ];
    },
  };
}
