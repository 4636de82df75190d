// A report on a period, on the page and as a CSV file.

import { downloadButton } from "../components/download.js";
import { dateRange, filterBox, nameParams, periodOf, segments } from "../components/filters.js";
import { labelFilters, labelParams } from "../components/labels.js";
import { laterPager, pagedTable } from "../components/lists.js";
import { empty, heading } from "../components/parts.js";
import { REPORTS } from "../components/reports.js";
import { refreshButton, whenRead } from "../components/slow-panel.js";
import { table } from "../components/table.js";
import { extentOf, readLogTotal } from "../components/totals.js";
import { h } from "../dom.js";
import { dateTime } from "../format.js";
import { LONG_REST_FACTOR, slowRead } from "../slow-reads.js";

const DEFAULT_REPORT = "interventions";
const DEFAULT_SPAN_MS = 6 * 86_400_000;
const PAGE_ROWS = 100;

export const title = () => "Reports";

export async function load({ route, summary }) {
  const { show, to, actor, after } = route.params;
  const kind = Object.hasOwn(REPORTS, show) ? show : DEFAULT_REPORT;
  const { isPaged } = REPORTS[kind];
  const dateOf = (instant) => dateTime(instant, summary.timezone).split(" ")[0];
  const lastDate = Date.parse(to) ? to : dateOf(summary.time);
  const from = route.params.from || new Date(Date.parse(lastDate) - DEFAULT_SPAN_MS).toISOString().split("T")[0];
  const filters = {
    ...periodOf({ from, to }, summary.timezone),
    ...labelParams(route),
    ...(isPaged && nameParams(actor, "actor", "actor_contains")),
  };
  const params = { ...filters, ...(isPaged && { after, limit: PAGE_ROWS + 1 }) };
  const ask = (get) => get(`reports/${kind}`, params);
  const reading = slowRead("report", route, [kind, params], ask, summary.position, LONG_REST_FACTOR);
  const total = isPaged && readLogTotal(kind, filters, { route, summary });
  return { kind, from, lastDate, filters, reading, total };
}

export function render({ kind, from, lastDate, filters, reading, total }, route) {
  const report = REPORTS[kind];
  const choices = Object.entries(REPORTS).map(([each, { label }]) => [each === DEFAULT_REPORT ? null : each, label]);
  const download = downloadButton("Download CSV", {
    file: `${kind}-${from}-to-${lastDate}.csv`,
    path: `reports/${kind}.csv`,
    params: { ...filters, at: route.at },
  });
  return [
    heading("Reports", `${report.about} From ${from} to ${lastDate}.`, refreshButton(reading), download),
    h(
      ".toolbar",
      segments("Report", route, "show", choices),
      report.isPaged && filterBox("Actor", "actor"),
      labelFilters(),
      dateRange("Date"),
    ),
    h(
      ".panel.fill",
      whenRead(reading, (rows) => rowsOf(report, rows, total, route)),
    ),
  ];
}

function rowsOf({ label, noun, columns, keyOf, isPaged }, rows, total, route) {
  if (!rows.length) return empty("Nothing to report.", "Try a longer period.");
  if (!isPaged) return pagedTable("rows", noun, { label, columns, rows, keyOf });
  const shown = rows.slice(0, PAGE_ROWS);
  const hasLater = rows.length > PAGE_ROWS;
  const extent = extentOf(shown.length, total, noun, "oldest first");
  return [
    table({ label, identity: route.params.after, columns, rows: shown, keyOf }),
    laterPager(route, extent, hasLater && shown.at(-1).position),
  ];
}
