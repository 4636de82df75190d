// Projects, owners and tags: showing them, and filtering by them.

import { h } from "../dom.js";
import { currentRoute, href } from "../route.js";
import { filterBox, suggestions } from "./filters.js";
import { name } from "./parts.js";

const isSame = (a, b) => a?.toLowerCase() === b.toLowerCase();

/** The filters in the address, as parameters of a read. */
export const labelParams = ({ params: { project, owner, tag } }) => ({ project, owner, tag });
export const hasLabelFilter = (route) => Object.values(labelParams(route)).some(Boolean);

/** Whether an entry of the catalog passes the filters in the address. */
export function matchesLabels(route, entry) {
  const { project, owner, tag } = labelParams(route);
  if (project && entry?.project !== project) return false;
  return (!owner || isSame(entry?.owner, owner)) && (!tag || Boolean(entry?.tags.some((each) => isSame(each, tag))));
}

/** With a `catalog`, they suggest the labels in use. */
export function labelFilters(catalog) {
  const entries = [...(catalog?.entries.values() ?? [])];
  const box = (label, parameter, labelsOf) => [
    filterBox(label, parameter, { list: `${parameter}s`, class: "short" }),
    suggestions(`${parameter}s`, entries.flatMap(labelsOf)),
  ];
  const asksForProject = !catalog || catalog.hasProjects || currentRoute().params.project;
  return [
    asksForProject && box("Project", "project", (each) => each.project),
    box("Owner", "owner", (each) => each.owner ?? []),
    box("Tag", "tag", (each) => each.tags),
  ];
}

export const ownerLink = (owner) => owner && h("a", { href: href("definitions", { owner }) }, name(owner));

export function tagLinks(tags) {
  const link = (tag) => h("a.tag", { href: href("definitions", { tag }) }, name(tag));
  return tags.length > 0 && h("span.tags", tags.map(link));
}
