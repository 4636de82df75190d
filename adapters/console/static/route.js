// Everything that says what is on show is in the URL's fragment: `#/jobs/12?at=340`.

import { queryString } from "./api.js";

/** `at` is a position or a time in the past, or null. `visit` names the entry in the browser's history. */
export function currentRoute() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/);
  const params = Object.fromEntries(new URLSearchParams(query));
  const [section, id] = path.split("/");
  if (!history.state) history.replaceState({ visit: Math.random() }, "");
  return { path, section: section || "overview", id, params, at: momentIn(params.at), visit: history.state.visit };
}

function momentIn(text) {
  if (/^\d+$/.test(text)) return Number(text);
  return Number.isNaN(Date.parse(text)) ? null : text;
}

/** A link to another place, at the moment on show. */
export function href(path, params) {
  return `#/${path}${queryString({ at: currentRoute().at, ...params })}`;
}

/** A link to this place, with some parameters changed. */
export function hrefWith(changes) {
  const { path, params } = currentRoute();
  return href(path, { ...params, ...changes });
}

/** With `replace`, it adds no step for Back to go through. */
export function navigate(target, { replace = false } = {}) {
  if (!replace) return void (location.hash = target);
  const oldURL = location.href;
  history.replaceState(history.state, "", target);
  dispatchEvent(new HashChangeEvent("hashchange", { oldURL }));
}
