// Keeps the page in step with the log. The stream only says that something changed; the views then ask again.
// So the cost follows the number of refreshes and not of entries, however fast the log grows.

import { ApiError, get, stream } from "./api.js";
import { currentRoute } from "./route.js";
import { forgetToken } from "./session.js";
import { store, update } from "./store.js";
import { viewFor } from "./views/index.js";

const LEAST_REST_MS = 1_000;
const MOST_REST_MS = 5_000;
// Resting this many times as long as a refresh took leaves the engine most of its time.
const REST_PER_WORK = 15;
const HIDDEN_REST_MS = 15_000;
const QUIET_REFRESH_MS = 10_000;
const RETRY_MS = 1_000;

let turn = new AbortController();
let refreshedAt = 0;

setInterval(() => {
  const isLive = store.page && store.page.route.at == null && !store.outage && !document.hidden;
  if (isLive) update({ sinceSummaryMs: performance.now() - refreshedAt });
}, 1_000);

export function refreshNow() {
  turn.abort();
}

/** Returns when the token is no longer accepted. */
export async function keepFresh() {
  for (;;) {
    const { signal } = (turn = new AbortController());
    try {
      await refreshAndWait(signal);
    } catch (error) {
      if (signal.aborted) continue;
      // Whatever went wrong, the page must not go on looking live.
      if (!(error instanceof ApiError)) reportError(error);
      if (error.status === 401) return forgetToken();
      update({ outage: error.message, loading: false });
      await sleep(RETRY_MS, signal);
    }
  }
}

async function refreshAndWait(signal) {
  const started = performance.now();
  const before = store.summary?.end;
  await refresh(currentRoute(), signal);
  const rest = Math.min(Math.max(LEAST_REST_MS, REST_PER_WORK * (performance.now() - started)), MOST_REST_MS);
  const { end } = store.summary;
  if (store.page.route.at != null) await stayInThePast(signal);
  // A hidden tab holds no connection, as a browser allows only six.
  else if (document.hidden) await sleep(HIDDEN_REST_MS, signal);
  else if (end !== before) await sleep(rest, signal);
  else await untilChanged(end, signal);
}

// The past doesn't change, so only the end of the log, and that the token still holds, is asked for again.
async function stayInThePast(signal) {
  for (;;) {
    await sleep(QUIET_REFRESH_MS, signal);
    const { end } = await get("summary", {}, signal);
    update({ summary: { ...store.summary, end } });
  }
}

async function refresh(route, signal) {
  const view = viewFor(route);
  const read = (path, params) => get(path, { at: route.at, ...params }, signal);
  let { summary } = store;
  let page;
  try {
    summary = await read("summary");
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
  update({ summary, sinceSummaryMs: 0, page, outage: null, loading: false });
}

async function untilChanged(after, signal) {
  const quiet = new AbortController();
  const waiting = AbortSignal.any([signal, quiet.signal]);
  setTimeout(() => quiet.abort(), QUIET_REFRESH_MS);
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
