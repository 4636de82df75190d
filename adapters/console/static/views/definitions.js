// Every job, workflow, event and schedule that is defined.

import { KINDS, readCatalog } from "../catalog.js";
import { filterBox, matchesName, segments } from "../components/filters.js";
import { labelFilters, ownerLink, readLabelFilter, tagLinks } from "../components/labels.js";
import { pagedTable } from "../components/lists.js";
import { definitionLink, empty, heading, name, needsWholeView, nothingDefined } from "../components/parts.js";
import { submitButton } from "../components/submit.js";
import { h } from "../dom.js";
import { byName } from "../format.js";

const COLUMNS = [
  { title: "Name", class: "main", cell: (each) => definitionLink(each.kind, each.name) },
  { title: "Kind", class: "wide muted", cell: (each) => KINDS[each.kind].label },
  {
    title: "Description",
    class: "muted",
    cell: ({ spec }) => spec.description && h(".clamped", name(spec.description)),
  },
  { title: "Owner", class: "actor", cell: (each) => ownerLink(each.owner) },
  { title: "Tags", class: "type", cell: (each) => tagLinks(each.tags) },
];

export const title = () => "Definitions";

export async function load({ route, summary, read }) {
  const catalog = await readCatalog(read, summary);
  if (!catalog) return null;
  const hasLabels = await readLabelFilter(read, route);
  const { kind, find } = route.params;
  const keeps = (each) => (!kind || each.kind === kind) && matchesName(find, each.name) && hasLabels(each);
  return { catalog, rows: [...catalog.entries.values()].filter(keeps).sort(byName) };
}

export function frame(route, { catalog } = {}) {
  const kinds = Object.entries(KINDS).map(([kind, { label }]) => [kind, `${label}s`]);
  return [
    heading("Definitions", null, submitButton(catalog)),
    h(
      ".toolbar",
      segments("Kind", route, "kind", [[null, "All"], ...kinds]),
      filterBox("Name contains", "find"),
      labelFilters(),
    ),
  ];
}

export function render(data, route) {
  if (!data) return [heading("Definitions"), h(".panel.fill", needsWholeView("The list of definitions"))];
  const { catalog, rows } = data;
  const nothing = catalog.entries.size
    ? empty("No definition matches.", "Try emptying the filters.")
    : nothingDefined();
  const list = { label: "Definitions", columns: COLUMNS, rows, keyOf: (each) => `${each.kind}:${each.name}` };
  return [frame(route, data), h(".panel.fill", rows.length ? pagedTable("definitions", "definition", list) : nothing)];
}
