// Every schedule, with its backfill, and what the coming days hold.

import { readCatalog } from "../catalog.js";
import { filterBox, matchesName, segments } from "../components/filters.js";
import { outlookPanels, readForecast, startsPanel } from "../components/forecast.js";
import { labelFilters, labelParams, readLabelFilter } from "../components/labels.js";
import { pagedList } from "../components/lists.js";
import { nextTime, scheduleBadge, soonestFirst } from "../components/overview-panels.js";
import { definitionLink, empty, heading, item, needsWholeView, noneDefined, panel } from "../components/parts.js";
import { backfillButton, backfillProgress, scheduleActions } from "../components/schedule-actions.js";
import { h } from "../dom.js";
import { cronText, number } from "../format.js";
import { store } from "../store.js";

const SPANS = [
  [null, "1 day"],
  ["7", "7 days"],
  ["31", "31 days"],
];

export const title = () => "Schedules";

export async function load({ route, summary, read }) {
  const [{ schedules }, catalog] = await Promise.all([
    read("status", { most_jobs: 0, ...labelParams(route) }),
    readCatalog(read, summary),
  ]);
  const days = Number(SPANS.find(([value]) => value === route.params.days)?.[0] ?? 1);
  return {
    catalog,
    hasLabels: catalog && (await readLabelFilter(read, route)),
    schedules: soonestFirst(schedules).filter(([schedule]) => matchesName(route.params.find, schedule)),
    forecast: catalog && readForecast(route, summary, days),
  };
}

export function frame() {
  return [heading("Schedules"), h(".toolbar", filterBox("Name contains", "find"), labelFilters())];
}

export function render(data, route) {
  return [frame(), schedulesPanel(data), comingDays(data, route)];
}

function schedulesPanel({ schedules, catalog }) {
  const line = ([schedule, standing]) => {
    const spec = catalog?.find("schedule", schedule)?.spec;
    const target = spec && definitionLink(spec.submit ? "job" : "workflow", spec.submit ?? spec.build);
    return item(
      schedule,
      null,
      [definitionLink("schedule", schedule), scheduleBadge(standing), spec && h("code.muted", cronText(spec.cron))],
      [
        nextTime(standing),
        spec && [spec.submit ? " · submits " : " · builds ", target],
        standing.backfill && h("p", backfillProgress(standing.backfill)),
      ],
      scheduleActions(schedule, standing),
      backfillButton(schedule, standing),
    );
  };
  const nothing = store.summary.schedule_count ? empty("No schedule matches.") : noneDefined("schedule");
  if (!schedules.length) return panel("Soonest first", {}, nothing);
  return panel("Soonest first", { count: number(schedules.length) }, pagedList("schedules", schedules, line));
}

function comingDays({ catalog, hasLabels, schedules, forecast }, route) {
  if (!forecast) return panel("Coming days", {}, needsWholeView("The forecast"));
  const { find } = route.params;
  const specs = schedules.flatMap(([schedule]) => catalog.find("schedule", schedule)?.spec ?? []);
  const targets = new Set(specs.map((spec) => (spec.submit ? `job:${spec.submit}` : `workflow:${spec.build}`)));
  // What the listed schedules make is kept, and so is whatever passes the filters by its own name and labels.
  const keeps = (kind, name) =>
    targets.has(`${kind}:${name}`) || (matchesName(find, name) && hasLabels({ kind, name }));
  const keepsStart = (start) => keeps("job", start.definition) || (start.workflow && keeps("workflow", start.workflow));
  const starts = startsPanel("Coming days", forecast, keepsStart, segments("How far ahead", route, "days", SPANS));
  const others = forecast.value ? outlookPanels(forecast.value, keeps).filter(Boolean) : [];
  return h(others.length ? ".columns" : "div", h(".column", starts), others.length > 0 && h(".column", others));
}
