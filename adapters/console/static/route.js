// Everything that says what is on show is in the URL's fragment: `#/jobs/12?at=340`.

import { queryString } from "./api.js";

export function currentRoute() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/);
  const params = Object.fromEntries(new URLSearchParams(query));
  const [section, id] = path.split("/");
  const at = /^\d+$/.test(params.at) ? Number(params.at) : null;
  return { path, section: section || "overview", id, params, at };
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

export function navigate(target) {
  location.hash = target;
}
