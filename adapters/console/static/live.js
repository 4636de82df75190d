// Keeps the page in step with the log. The stream only says that something changed; the views then ask again.
// So the cost follows the number of refreshes and not of entries, however fast the log grows.

import { ApiError, get, stream } from "./api.js";
import { readLabels } from "./catalog.js";
import { currentRoute } from "./route.js";
import { clearToken } from "./session.js";
import { store, update } from "./store.js";

const MIN_DELAY_MS = 1_000;
const MAX_DELAY_MS = 5_000;
// Waiting this many times as long as a refresh took leaves the engine most of its time.
const DELAY_FACTOR = 15;
const HIDDEN_DELAY_MS = 15_000;
const IDLE_REFRESH_MS = 10_000;
const RETRY_MS = 1_000;

let currentRefresh = new AbortController();
let refreshedAt = 0;

setInterval(() => {
  const isLive = store.page && store.page.route.at == null && !store.outage && !document.hidden;
  if (isLive) update({ sinceSummaryMs: performance.now() - refreshedAt });
}, 1_000);

export function refreshNow() {
  currentRefresh.abort();
}

/** Loads the view that `viewFor(route)` picks, again after each change, until the token is no longer accepted. */
export async function runRefreshLoop(viewFor) {
  for (;;) {
    const { signal } = (currentRefresh = new AbortController());
    try {
      await refreshAndWait(viewFor, signal);
    } catch (error) {
      if (signal.aborted) continue;
      // Whatever went wrong, the page must not go on looking live.
      if (!(error instanceof ApiError)) reportError(error);
      if (error.status === 401) return clearToken();
      update({ outage: error.message, loading: false });
      await sleep(RETRY_MS, signal);
    }
  }
}

async function refreshAndWait(viewFor, signal) {
  const started = performance.now();
  const before = store.summary?.end;
  await refresh(viewFor, signal);
  const delay = Math.min(Math.max(MIN_DELAY_MS, DELAY_FACTOR * (performance.now() - started)), MAX_DELAY_MS);
  const { end } = store.summary;
  if (store.page.route.at != null) await pollWhileInPast(signal);
  // A hidden tab holds no connection, as a browser allows only six.
  else if (document.hidden) await sleep(HIDDEN_DELAY_MS, signal);
  else if (end !== before) await sleep(delay, signal);
  else await waitForChange(end, signal);
}

// The past doesn't change, so only the end of the log, and that the token still holds, is asked for again.
async function pollWhileInPast(signal) {
  for (;;) {
    await sleep(IDLE_REFRESH_MS, signal);
    const { end } = await get("summary", {}, signal);
    update({ summary: { ...store.summary, end } });
  }
}

async function refresh(viewFor, signal) {
  const route = currentRoute();
  const view = viewFor(route);
  const read = (path, params) => get(path, { at: route.at, ...params }, signal);
  let { summary, labels } = store;
  let page;
  try {
    summary = await read("summary", { limit: view.summaryLimit?.(route) });
    labels = await readLabels(read, summary);
    const isSame = store.page?.view === view && store.page.route.path === route.path;
    const previous = isSame && !store.outage ? store.page.data : null;
    page = { route, view, data: await view.load({ route, summary, read, previous }) };
  } catch (error) {
    if (!(error instanceof ApiError) || error.isOutage || error.status === 401) throw error;
    summary ??= await get("summary", {}, signal);
    page = { route, view, error };
  }
  signal.throwIfAborted();
  refreshedAt = performance.now();
  update({ summary, labels, sinceSummaryMs: 0, page, outage: null, loading: false });
}

async function waitForChange(after, signal) {
  const timeout = new AbortController();
  const waiting = AbortSignal.any([signal, timeout.signal]);
  setTimeout(() => timeout.abort(), IDLE_REFRESH_MS);
  try {
    for await (const text of stream("log/stream", { after }, waiting)) if (text.includes('data: {"type"')) return;
  } catch {
    // Whatever ended the stream, the next refresh finds out.
  }
  if (!waiting.aborted) await sleep(RETRY_MS / 4, signal);
}

function sleep(ms, signal) {
  return new Promise((resolve) => {
    setTimeout(resolve, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", resolve);
  });
}
