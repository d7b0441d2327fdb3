// Picks the view for the URL, keeps it loaded while the tab is in sight, and draws the page.
import { get, setToken } from "./lib/api.js";
import { patch } from "./lib/dom.js";
import { Poll } from "./lib/poll.js";
import { asOf, markLoaded } from "./lib/time.js";
import { header, trouble } from "./parts/shell.js";
import { empty } from "./parts/widgets.js";
import { groupView } from "./views/group.js";
import { groupsView } from "./views/groups.js";
import { nodesView } from "./views/nodes.js";
import { signIn } from "./views/sign-in.js";

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {import("./lib/types.js").App} */
const app = { self: null, roster: null, locked: null, draw, refresh };
let view = chooseView();
let checkingToken = false;

// /node is answered from memory, which tells a node that is gone from a database that is.
const nodePoll = new Poll(1000, loadSelf, onNodePolled);
const rosterPoll = new Poll(3000, loadRoster, draw);
const viewPoll = new Poll(1000, loadView, draw);
const polls = [nodePoll, rosterPoll, viewPoll];

/** @param {AbortSignal} signal */
async function loadSelf(signal) {
  app.self = await get("node", signal);
}

/** @param {AbortSignal} signal */
async function loadRoster(signal) {
  app.roster = await get("nodes", signal);
}

/** @param {AbortSignal} signal */
async function loadView(signal) {
  await view.load(signal);
  markLoaded();
}

function needsToken() {
  return nodePoll.error?.status === 401;
}

function onNodePolled() {
  checkingToken = false;
  if (needsToken()) {
    for (const poll of polls) poll.stop();
    app.self = app.roster = null;
    resetView();
  }
  draw();
  const field = document.getElementById("token");
  if (field instanceof HTMLInputElement && needsToken()) {
    field.focus();
    field.select();
  }
}

function chooseView() {
  const [, group] = /^#\/groups\/(.+)/.exec(location.hash) ?? [];
  if (group === undefined) return location.hash === "#/nodes" ? nodesView(app) : groupsView(app);
  try {
    return groupView(app, decodeURIComponent(group));
  } catch {
    // Typed by hand, with a bare "%".
    return groupView(app, group);
  }
}

function resetView() {
  view.close?.();
  view = chooseView();
  viewPoll.error = null;
}

function refresh() {
  for (const poll of polls) poll.start();
}

function signOut() {
  setToken(null);
  refresh();
}

function onSignIn() {
  checkingToken = true;
  refresh();
  draw();
}

function whyLocked() {
  if (nodePoll.error || viewPoll.error || !app.self?.db_up)
    return "What you see may be out of date";
  return app.self.access === "admin" ? null : "This needs the admin token";
}

function draw() {
  const gone = nodePoll.error?.status === 0;
  const failure = nodePoll.error ?? viewPoll.error;
  const error = failure?.status === 401 ? null : failure;
  app.locked = whyLocked();
  const content = needsToken() ? signIn(checkingToken, onSignIn) : view.render();
  const stale = error !== null && content !== null;
  document.title = `${gone ? "Not answering" : view.title} · pgbaton`;
  patch(element("header"), header(app.self, gone, signOut));
  patch(element("alert"), trouble(app, gone, error, stale ? asOf() : null));
  patch(element("main"), content ?? (!error && empty("Loading…")));
  element("main").classList.toggle("stale", stale);
}

addEventListener("hashchange", () => {
  resetView();
  refresh();
  draw();
  element("main").focus({ preventScroll: true });
  scrollTo(0, 0);
});

addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target === search) return;
  event.preventDefault();
  search.focus();
});

document.addEventListener("visibilitychange", () => {
  if (!document.hidden) refresh();
  else for (const poll of polls) poll.stop();
});

refresh();
draw();
