// The coming days, as the engine's forecast has them.

import { KIND_OF_SECTION } from "../catalog.js";
import { h } from "../dom.js";
import { dateTime, duration, number, pluralize, words } from "../format.js";
import { LONG_REST_FACTOR, slowRead } from "../slow-reads.js";
import { pagedList } from "./lists.js";
import { badge, definitionLink, empty, item, name, panel, time } from "./parts.js";
import { prose } from "./prose.js";
import { refreshButton, whenRead } from "./slow-panel.js";

const DAY_MS = 86_400_000;

/** It follows the log, and does so at once when the definitions change, or what is paused, held or suspended does. */
export function readForecast(route, summary, days) {
  const stopped = Object.entries(summary.schedules).filter(([, { held, suspended }]) => held || suspended);
  const key = [days, summary.definitions_position, summary.paused, stopped.map(([schedule]) => schedule).sort()];
  const askedAt = performance.now();
  const ask = (read) => {
    const start = Date.parse(summary.time) + (route.at == null ? performance.now() - askedAt : 0);
    return read("forecast", { until: new Date(start + days * DAY_MS).toISOString() });
  };
  return slowRead("forecast", route, key, ask, summary.position, LONG_REST_FACTOR);
}

/** `keeps` says which of the forecast's starts to list. */
export function startsPanel(title, reading, keeps, choices) {
  const line = (start, index) =>
    item(
      index,
      h("span.status", time(start.time)),
      [definitionLink("job", start.definition), start.workflow && h("span.muted", "in ", name(start.workflow))],
      [`For ${start.date}`, start.end && ` · about ${duration(Date.parse(start.end) - Date.parse(start.time))}`],
    );
  const starts = reading.value?.starts.filter(keeps) ?? [];
  const list = (forecast) => [
    starts.length ? pagedList("starts", starts, line) : empty("Nothing is expected to start."),
    h("p.note", extentOf(forecast)),
  ];
  const count = starts.length > 0 && pluralize(starts.length, "start");
  return panel(title, { count, aside: h(".actions", choices, refreshButton(reading)) }, whenRead(reading, list));
}

function extentOf({ start, until, complete, paused }) {
  return [
    `From ${dateTime(start)} to ${dateTime(until)}, if every job succeeds and no event comes from outside.`,
    !complete && " There was too much to work out beyond that.",
    paused && " The engine is paused.",
  ];
}

/** The runs, waits and alerts that the forecast expects. `keeps` takes a kind of definition and a name. */
export function outlookPanels({ runs, waiting, alerts }, keeps) {
  const runLine = (run, index) =>
    item(
      index,
      null,
      [definitionLink("workflow", run.workflow), endsLate(run) && badge("AtRisk")],
      [`For ${run.date} · `, run.end ? ["ends ", time(run.end)] : "still open", run.due && [" · due ", time(run.due)]],
    );
  const waitLine = (wait, index) =>
    item(
      index,
      null,
      [definitionLink(kindOf(wait), wait.definition), badge(wait.status)],
      [`For ${wait.date} · `, prose(wait.waiting_for)],
    );
  const alertLine = (alert, index) =>
    item(index, null, h("span.wrapped", prose(alert.text)), [words(alert.kind), " · ", time(alert.time)]);
  const listing = (title, list, rows, line) =>
    rows.length > 0 && panel(title, { count: number(rows.length) }, pagedList(list, rows, line));
  const keptRuns = runs.filter((run) => keeps("workflow", run.workflow));
  const keptWaits = waiting.filter((wait) => keeps(kindOf(wait), wait.definition));
  const keptAlerts = alerts.filter((alert) => keeps(...subjectOf(alert)));
  return [
    listing("Expected alerts", "alerts", keptAlerts, alertLine),
    listing("Expected runs", "runs", keptRuns, runLine),
    listing("Left waiting", "waits", keptWaits, waitLine),
  ];
}

/** The kind and name in an `about` like `jobs.Load`. An alert about no definition passes no filter. */
function subjectOf({ about }) {
  const [section, ...parts] = (about ?? "").split(".");
  return [KIND_OF_SECTION.get(section), parts.join(".")];
}

const kindOf = (wait) => (wait.kind === "run" ? "workflow" : "job");
const endsLate = ({ end, due }) => Date.parse(end) > Date.parse(due);
