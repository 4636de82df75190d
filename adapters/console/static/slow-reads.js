// Reads that search the log or simulate. A view opens without waiting for one, and a refresh doesn't repeat it.

import { getSlowly } from "./api.js";
import { currentRoute } from "./route.js";
import { requestRender } from "./store.js";

const bySlot = new Map();

addEventListener("hashchange", () => {
  for (const [slot, reading] of bySlot) {
    if (reading.place === currentRoute().path) continue;
    reading.cancel();
    bySlot.delete(slot);
  }
});

/**
 * Gives `{ value, error, isPending, repeat() }`, which changes when the answer comes. `ask` is given a function like
 * `get`. It is called again only if `key` or the moment on show differs from that of the last read in this `slot`.
 */
export function slowRead(slot, route, key, ask) {
  const identity = JSON.stringify([route.at, key]);
  const last = bySlot.get(slot);
  if (last?.identity === identity && !last.error?.isOutage) return last;
  last?.cancel();
  bySlot.set(slot, new SlowRead(identity, route, ask));
  return bySlot.get(slot);
}

class SlowRead {
  #controller;
  #at;
  #ask;

  constructor(identity, route, ask) {
    this.identity = identity;
    this.place = route.path;
    this.#at = route.at;
    this.#ask = ask;
    this.repeat();
  }

  cancel() {
    this.#controller?.abort();
  }

  async repeat() {
    this.cancel();
    const { signal } = (this.#controller = new AbortController());
    this.isPending = true;
    requestRender();
    const outcome = await this.#ask((path, params) => getSlowly(path, { at: this.#at, ...params }, signal)).then(
      (value) => ({ value, error: null }),
      (error) => ({ value: null, error }),
    );
    if (signal.aborted) return;
    Object.assign(this, outcome, { isPending: false });
    requestRender();
  }
}
