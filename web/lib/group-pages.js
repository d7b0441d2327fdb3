// Numbered pages of groups. The node searches and filters, a stretch of groups per request.
import { asApiError, get } from "./api.js";

/** @import { Query } from "./route.js" */
/** @import { Group, Page } from "./types.js" */
/** @typedef {Record<string, string>} Filter */
/** @typedef {{after: string, count: number}[]} Tally The matches in each stretch. */

/**
 * @typedef {object} NumberedPage
 * @property {Query} query What it answers. Past the last page, that is the last.
 * @property {Group[]} groups
 * @property {number} matches In all pages.
 * @property {number} total
 * @property {number} leaderless Of `total`.
 * @property {boolean} partial It is from the node's memory.
 */

export const PAGE_SIZE = 50;

/**
 * @param {Filter} parameters
 * @param {AbortSignal} signal
 * @returns {Promise<Page>}
 */
const getGroups = (parameters, signal) => get(`groups?${new URLSearchParams(parameters)}`, signal);

/**
 * @param {Filter} filter
 * @param {AbortSignal} signal
 */
async function tally(filter, signal) {
  /** @type {Tally} */
  const stretches = [];
  let total = 0;
  for (let /** @type {string | null} */ after = ""; after !== null; ) {
    const part = await getGroups({ ...filter, count: "true", after }, signal);
    stretches.push({ after, count: part.count });
    [after, total] = [part.next, part.total];
  }
  return { stretches, total, sum: stretches.reduce((sum, { count }) => sum + count, 0) };
}

/**
 * @param {Filter} filter
 * @param {Tally} stretches
 * @param {number} skip The matches before the page.
 * @param {AbortSignal} signal
 */
async function list(filter, stretches, skip, signal) {
  /** @type {string | null} */
  let after = null;
  for (const stretch of stretches) {
    if (skip < stretch.count) {
      after = stretch.after;
      break;
    }
    skip -= stretch.count;
  }
  /** @type {Group[]} */
  const groups = [];
  while (after !== null && groups.length < PAGE_SIZE) {
    const limit = String(PAGE_SIZE - groups.length);
    const part = await getGroups({ ...filter, after, limit, skip: String(skip) }, signal);
    groups.push(...part.groups);
    [after, skip] = [part.next, 0];
  }
  return groups;
}

/**
 * @param {Query} query
 * @param {boolean} partial
 * @param {AbortSignal} signal
 * @returns {Promise<NumberedPage>}
 */
async function loadFrom(query, partial, signal) {
  const local = String(partial);
  const filter = { local, search: query.search, leaderless: String(query.leaderless) };
  const found = await tally(filter, signal);
  const page = Math.max(Math.min(query.page, Math.ceil(found.sum / PAGE_SIZE)), 1);
  const groups = await list(filter, found.stretches, (page - 1) * PAGE_SIZE, signal);
  const unled =
    query.leaderless && !query.search ? found : await tally({ local, leaderless: "true" }, signal);
  const counts = { matches: found.sum, total: found.total, leaderless: unled.sum };
  return { query: { ...query, page }, groups, partial, ...counts };
}

/**
 * From the database, or from the node's memory if it has lost that.
 * @param {Query} query
 * @param {AbortSignal} signal
 */
export async function loadPage(query, signal) {
  try {
    return await loadFrom(query, false, signal);
  } catch (error) {
    if (asApiError(error).status !== 503 || (await get("node", signal)).db_up) throw error;
    return loadFrom(query, true, signal);
  }
}
