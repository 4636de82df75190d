// What every view may read, and the way to ask for the page to be drawn again.

export const store = {
  /** The token's name, role, scope, permissions and the types of command it may give. Null until signed in. */
  me: null,
  summary: null,
  /** Each definition's project, owner and tags. Null for a token with a scope. */
  labels: null,
  /** How far the clock has moved since the summary, in the present. */
  sinceSummaryMs: 0,
  /** The place on show, with its view and what that loaded: `{ route, view, data }` or `{ route, error }`. */
  page: null,
  loading: false,
  /** Why the engine can't be reached, if it can't. */
  outage: null,
  signInError: null,
};

let renderer;
let pending = false;

export function setRenderer(render) {
  renderer = render;
}

export function requestRender() {
  if (pending) return;
  pending = true;
  queueMicrotask(() => {
    pending = false;
    renderer();
  });
}

export function update(changes) {
  Object.assign(store, changes);
  requestRender();
}

/** Whether to offer a command of this type. The engine still has the last word. */
export function mayGive(type) {
  return store.page?.route.at == null && !store.outage && store.me.commands.includes(type);
}
