// Reads that search the log or simulate. A view opens without waiting for one, and it is repeated at its own pace.

import { getSlowly } from "./api.js";
import { currentRoute } from "./route.js";
import { requestRender } from "./store.js";

// A read that follows the log rests between answers, for at least as long as it took.
const MIN_REST_MS = 2_000;
/** For a read that starts afresh each time. Resting this many times as long leaves the engine most of its time. */
export const LONG_REST_FACTOR = 15;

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
 * With the log's `position`, it is also called from time to time as that moves, and is given the position too.
 */
export function slowRead(slot, route, key, ask, position, restFactor = 1) {
  const identity = JSON.stringify([route.at, key]);
  const last = bySlot.get(slot);
  if (last?.identity === identity && !last.error?.isOutage) {
    last.follow(position);
    return last;
  }
  last?.cancel();
  bySlot.set(slot, new SlowRead(identity, route, ask, position, restFactor));
  return bySlot.get(slot);
}

class SlowRead {
  #controller;
  #at;
  #ask;
  #position;
  #newestPosition;
  #restFactor;
  #isResting = false;

  constructor(identity, route, ask, position, restFactor) {
    this.identity = identity;
    this.place = route.path;
    this.#at = route.at;
    this.#ask = ask;
    this.#restFactor = restFactor;
    this.#position = this.#newestPosition = position;
    this.repeat();
  }

  cancel() {
    this.#controller?.abort();
  }

  follow(position) {
    this.#newestPosition = position;
    if (position === this.#position || this.isPending || this.#isResting) return;
    this.#position = position;
    this.repeat();
  }

  #rest(ms, signal) {
    this.#isResting = true;
    setTimeout(() => {
      this.#isResting = false;
      if (!signal.aborted) this.follow(this.#newestPosition);
    }, ms);
  }

  async repeat() {
    const started = performance.now();
    this.cancel();
    const { signal } = (this.#controller = new AbortController());
    this.isPending = true;
    requestRender();
    const get = (path, params) => getSlowly(path, { at: this.#at, ...params }, signal);
    const outcome = await this.#ask(get, this.#position).then(
      (value) => ({ value, error: null }),
      (error) => ({ value: null, error }),
    );
    if (signal.aborted) return;
    this.#rest(Math.max(MIN_REST_MS, this.#restFactor * (performance.now() - started)), signal);
    Object.assign(this, outcome, { isPending: false });
    requestRender();
  }
}
