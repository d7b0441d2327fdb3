// What this node knows while it has no database: since when, why, and who rides the outage out.
import { h } from "../lib/dom.js";
import { duration, sentence } from "../lib/format.js";
import { databaseIsDown } from "../lib/freshness.js";
import { rideLeftMs } from "../lib/meaning.js";
import { state } from "../lib/state.js";
import { now } from "../lib/time.js";
import { badge, card, figures, muted, name, nodeLink, table, time } from "./widgets.js";

/** @import { Self } from "../lib/types.js" */

/**
 * Only a node itself knows whether it rides. Of the others there is their setting, if the page saw
 * it before the outage, and which of them confirm this node.
 * @param {Self} self
 * @param {number} downMs
 */
function riders(self, downMs) {
  const { riding = false, left_ms = 0, witnesses = [] } = self.ride_out ?? {};
  const able = (state.roster.value?.nodes ?? []).filter((node) => node.witnesses.length > 0);
  const others = new Set([...witnesses, ...able.map(({ id }) => id)]);
  others.delete(self.id);
  if (!self.ride_out && others.size === 0) return null;
  const own = [
    [name(self.id), " ", muted("this node")],
    riding ? badge("Riding", "warn") : badge("Not riding", "bad"),
    riding && `${duration(left_ms)} more`,
  ];
  const rows = [...others].sort().map((id) => {
    const node = able.find((each) => each.id === id);
    const leftMs = node ? rideLeftMs(node, downMs) : 0;
    const confirms = riding && witnesses.includes(id);
    const cells = [
      node ? nodeLink(node, location.hash) : name(id),
      confirms ? badge("Confirms this node", "good") : badge("Not known here", "plain"),
      leftMs > 0 && muted(`about ${duration(leftMs)} more, if it rides`),
    ];
    return { key: id, cells };
  });
  return table(["Node", "Ride-out", "For"], [{ key: "", cells: own }, ...rows]);
}

/** @param {Self} self */
function prospect({ ride_out }) {
  if (ride_out?.riding) return "Go on while its witnesses confirm it";
  if (ride_out?.left_ms) return "Go on if its witnesses confirm it";
  return "End with its lease";
}

export function outage() {
  const self = state.self.value;
  if (!self || !databaseIsDown()) return null;
  const last = self.db_replied_at;
  const downMs = last ? now() - Date.parse(last) : Infinity;
  return card(
    "no-database",
    "Without the database",
    muted("Candidates, history and the list of nodes are kept there"),
    figures([
      ["It last answered", last ? time(last) : "Never", last && `${duration(downMs)} ago`],
      ["This node's leaderships", prospect(self)],
    ]),
    riders(self, downMs),
    self.db_error && h("p", { class: "card-foot muted" }, sentence(self.db_error)),
  );
}
