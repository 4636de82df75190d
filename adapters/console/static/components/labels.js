// Projects, owners and tags: showing them, and filtering by them.

import { readLabelled } from "../catalog.js";
import { h } from "../dom.js";
import { currentRoute, href } from "../route.js";
import { store } from "../store.js";
import { filterBox, suggestions } from "./filters.js";
import { name } from "./parts.js";

const DEFAULT_PROJECT = "default";

/** The filters in the address, as parameters of a read or of a link. */
export const labelParams = ({ params: { project, owner, tag } }) => ({ project, owner, tag });
export const hasLabelFilter = (route) => Object.values(labelParams(route)).some(Boolean);
export const hasProjects = () => store.labels?.some((each) => each.project !== DEFAULT_PROJECT);

/** Gives a function that says whether a definition's `{ kind, name }` passes the filters in the address. */
export async function readLabelFilter(read, route) {
  const ids = hasLabelFilter(route) && (await readLabelled(read, labelParams(route)));
  return ({ kind, name }) => !ids || ids.has(`${kind}:${name}`);
}

/** A box for each kind of label that is in use, which suggests those labels. */
export function labelFilters() {
  function box(label, parameter, labelsOf) {
    const inUse = store.labels?.flatMap(labelsOf);
    if (inUse?.length === 0 && !currentRoute().params[parameter]) return [null, null];
    const list = `${parameter}s`;
    return [filterBox(label, parameter, { list, isShort: true }), suggestions(list, inUse ?? [])];
  }
  const projectOf = hasProjects() ? (each) => each.project : () => [];
  return [
    box("Project", "project", projectOf),
    box("Owner", "owner", (each) => each.owner ?? []),
    box("Tag", "tag", (each) => each.tags),
  ];
}

export const ownerLink = (owner) => owner && h("a", { href: href("definitions", { owner }) }, name(owner));

export function tagLinks(tags) {
  const link = (tag) => h("a.tag", { href: href("definitions", { tag }) }, name(tag));
  return tags.length > 0 && h("span.tags", tags.map(link));
}
