// Each resource: how much of it is in use, who holds it, and who waits.

import { commandButton } from "../components/command.js";
import { filterBox, matchesName } from "../components/filters.js";
import { offsetOf, PAGE_ITEMS, pagedList, pageOf } from "../components/lists.js";
import { empty, heading, item, jobLink, meter, noneDefined, panel } from "../components/parts.js";
import { h } from "../dom.js";
import { byName, number } from "../format.js";

const PAGE_RESOURCES = 10;

export const title = () => "Resources";

export async function load({ route, read }) {
  const lists = Object.keys(route.params).flatMap((each) => /^skip-(.+ for .+)/s.exec(each)?.[1] ?? []);
  const limit = PAGE_ITEMS + Math.max(0, ...lists.map((list) => offsetOf(route, list)));
  const listed = (resources) => Object.entries(resources).map(([name, resource]) => ({ name, ...resource }));
  const resources = listed(await read("resources", { limit }));
  // Holders are not counted. Each holds at least one unit, so there are no more of them than are in use.
  const mostHolders = Math.max(0, ...resources.map((each) => (each.holders.length < limit ? 0 : each.used)));
  return (mostHolders > limit ? listed(await read("resources", { limit: mostHolders })) : resources).sort(byName);
}

export function render(resources, route) {
  const matching = resources.filter((each) => matchesName(route.params.find, each.name));
  const page = pageOf("resources", matching, { size: PAGE_RESOURCES });
  const nothing = resources.length
    ? empty("No resource matches.")
    : noneDefined("resource", ["Add one under ", h("code", "resources:"), " for jobs to share."]);
  return [
    heading("Resources"),
    h(".toolbar", filterBox("Name contains", "find")),
    matching.length ? page.rows.map(resourcePanel) : h(".panel", nothing),
    page.pager && h(".panel.clipped", page.pager),
  ];
}

function resourcePanel({ name: resource, capacity, defined, used, holders, waiting, waiting_count }) {
  const usage = `${number(used)} of ${number(capacity)} in use`;
  const setCapacity = commandButton(
    "Set capacity",
    `of ${resource}`,
    { type: "resource.set_capacity", resource },
    {
      note: "It holds until the capacity in the definitions is edited. Jobs that hold the resource go on.",
      fields: [{ name: "capacity", label: "Capacity", kind: "count", required: true, placeholder: capacity }],
    },
  );
  const aside = h(
    ".trail",
    h("p.muted", usage, capacity !== defined && ` (defined as ${number(defined)})`),
    meter(used, capacity, usage),
    setCapacity,
  );
  const line = ({ job, definition, amount }) =>
    item(
      job,
      null,
      jobLink({ id: job, definition }),
      null,
      h("span.muted", amount === "all" ? "all of it" : number(amount)),
    );
  const side = (heading, list, shares, total) =>
    h(
      "div",
      h("h3", `${heading}: ${number(total)}`),
      total > 0 && pagedList(`${list} for ${resource}`, shares, line, { total }),
    );
  return panel(
    resource,
    { aside },
    h(
      ".halves",
      side("Holding", "holders", holders, holders.length),
      side("Waiting", "waiters", waiting, waiting_count),
    ),
  );
}
