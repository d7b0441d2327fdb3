// The page's state. Whatever changes it calls draw(), and the whole page is drawn from it alone.
// freshness.js says how far it can be believed.
import { get, hasToken, setToken } from "./api.js";
import { Poll } from "./poll.js";
import { readRoute } from "./route.js";

/** @import { Roster, Self, View } from "./types.js" */

export const POLL_MS = 1000;
/** While it is not what the view shows. */
const ROSTER_POLL_MS = 3000;

export const state = {
  route: readRoute(),
  /** @type {Poll<Self>} It comes from memory, which tells a lost node from a lost database. */
  self: new Poll(POLL_MS, (signal) => get("node", signal), onSelfPolled),
  /** @type {Poll<Roster>} */
  roster: new Poll(ROSTER_POLL_MS, (signal) => get("nodes", signal), draw),
  /** @type {View | null} Null while signed out, so that nothing of it is kept. */
  view: null,
  /** @type {import("../changes/dialog.js").Dialog | null} */
  dialog: null,
  /** @type {string | null} All that is kept after signing out. */
  nodeName: null,
  /** The node did not take the last token, which is not kept. */
  tokenRefused: false,
};

/** @type {{paint: () => void, makeView: () => View} | null} */
let page = null;

/**
 * @param {() => void} paint Draws the state.
 * @param {() => View} makeView For the route.
 */
export function start(paint, makeView) {
  page = { paint, makeView };
  openView();
  refresh();
  draw();
}

export function draw() {
  page?.paint();
}

function polls() {
  return new Set(state.view ? [state.self, state.roster, state.view.data] : [state.self]);
}

/** Loads again at once. */
export function refresh() {
  for (const poll of polls()) poll.start();
}

export function pause() {
  for (const poll of polls()) poll.stop();
}

export function closeDialog() {
  state.dialog?.preview?.stop();
  state.dialog = null;
}

function closeView() {
  closeDialog();
  state.view?.data.stop();
  state.view?.close?.();
  state.view = null;
}

function openView() {
  closeView();
  state.view = page?.makeView() ?? null;
  state.roster.intervalMs = state.view?.data === state.roster ? POLL_MS : ROSTER_POLL_MS;
}

/** Follows the URL. Returns whether that names another view. */
export function navigate() {
  const [old, route] = [state.route, readRoute()];
  const moved = old.view !== route.view || old.group !== route.group;
  state.route = route;
  if (!state.view) return moved;
  closeDialog();
  if (moved) openView();
  else state.view.data.outdate();
  refresh();
  return moved;
}

function forgetData() {
  closeView();
  state.roster.clear();
  state.self.stop();
  state.self.value = null;
}

function onSelfPolled() {
  const { value, error } = state.self;
  state.nodeName = error?.node ?? value?.id ?? state.nodeName;
  if (error?.status === 401) {
    state.tokenRefused ||= hasToken();
    setToken(null);
    forgetData();
  } else if (!error && !state.view) {
    openView();
    refresh();
  }
  draw();
}

/** @param {string} token */
export function signIn(token) {
  setToken(token);
  state.tokenRefused = false;
  state.self.clear();
  refresh();
  draw();
}

/** Needs no answer from the node. */
export function signOut() {
  setToken(null);
  forgetData();
  refresh();
  draw();
}
