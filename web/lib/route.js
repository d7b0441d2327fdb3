// The part of the page's state that is in the URL, and so survives a reload, Back and a link.

/** @typedef {{search: string, leaderless: boolean, page: number}} Query */
/** @typedef {{view: "groups" | "group" | "nodes", group: string, query: Query}} Route */

/** @param {string} text */
function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    // Typed by hand, with a bare "%".
    return text;
  }
}

/** @returns {Route} */
export function readRoute() {
  const [, group] = /^#\/groups\/(.+)/.exec(location.hash) ?? [];
  const parameters = new URLSearchParams(/^#\/\?(.*)/.exec(location.hash)?.[1]);
  const query = {
    search: parameters.get("search") ?? "",
    leaderless: parameters.get("leaderless") === "true",
    page: Math.max(Number.parseInt(parameters.get("page") ?? "", 10) || 1, 1),
  };
  if (group !== undefined) return { view: "group", group: decode(group), query };
  return { view: location.hash === "#/nodes" ? "nodes" : "groups", group: "", query };
}

/** @param {string} group */
export const groupHash = (group) => `#/groups/${encodeURIComponent(group)}`;

/** @param {Partial<Query>} query */
export function groupsHash({ search, leaderless, page = 1 }) {
  const parameters = new URLSearchParams();
  if (search) parameters.set("search", search);
  if (leaderless) parameters.set("leaderless", "true");
  if (page > 1) parameters.set("page", String(page));
  return parameters.size > 0 ? `#/?${parameters}` : "#/";
}
