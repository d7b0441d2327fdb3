// Draws the state, and passes the browser's events on to it.
import { paintDialog } from "./changes/dialog.js";
import { patch } from "./lib/dom.js";
import { failure, isStale, nodeIsGone } from "./lib/freshness.js";
import { closeDialog, draw, navigate, pause, refresh, start, state } from "./lib/state.js";
import { outage } from "./parts/outage.js";
import { header, trouble } from "./parts/shell.js";
import { empty } from "./parts/widgets.js";
import { groupView } from "./views/group.js";
import { groupsView } from "./views/groups.js";
import { nodesView } from "./views/nodes.js";
import { focusToken, signInForm } from "./views/sign-in.js";

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {{top: number, afterMs: number} | null} Where to scroll once the view has loaded. */
let place = null;
/** The URL changes before its event arrives, and a scroll that ends between is of the old one. */
let followedHash = "";

function makeView() {
  const { view, group } = state.route;
  if (view === "group") return groupView(group);
  return view === "nodes" ? nodesView() : groupsView();
}

/** The browser would do this before there is anything to scroll. */
function restorePlaceLater() {
  place = { top: history.state?.top ?? 0, afterMs: performance.now() };
  followedHash = location.hash;
}

function paint() {
  const { view } = state;
  const content = view ? view.render() : signInForm();
  document.title = `${nodeIsGone() ? "Not answering" : (view?.title ?? "Sign in")} · pgbaton`;
  patch(element("header"), header());
  patch(element("alert"), trouble());
  patch(element("outage"), outage());
  patch(element("main"), content ?? empty(failure() ? "Nothing to show." : "Loading…"));
  element("main").classList.toggle("stale", isStale());
  paintDialog(/** @type {HTMLDialogElement} */ (element("dialog")));
  if (!view) focusToken();
  if (place && view && view.data.askedAtMs >= place.afterMs) {
    scrollTo(0, place.top);
    place = null;
  }
}

addEventListener("hashchange", () => {
  restorePlaceLater();
  const searched = state.route.query.search;
  const moved = navigate();
  draw();
  const search = document.getElementById("search");
  const wanted = state.route.query.search;
  if (search instanceof HTMLInputElement && wanted !== searched && wanted !== search.value.trim())
    search.value = wanted;
  if (moved) element("main").focus({ preventScroll: true });
});

addEventListener("scrollend", () => {
  if (!place && location.hash === followedHash) history.replaceState({ top: scrollY }, "");
});

addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target === search) return;
  event.preventDefault();
  search.focus();
});

addEventListener("pagehide", closeDialog);

document.addEventListener("visibilitychange", () => {
  if (document.hidden) pause();
  else refresh();
  draw();
});

history.scrollRestoration = "manual";
restorePlaceLater();
start(paint, makeView);
