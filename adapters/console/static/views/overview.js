// What needs attention, and then what is going on.

import { commandButton } from "../components/command.js";
import { icon } from "../components/icon.js";
import { jobAction } from "../components/job-actions.js";
import { jobNote } from "../components/job-table.js";
import { hasLabelFilter, labelFilters, labelParams } from "../components/labels.js";
import { offsetOf, PAGE_ITEMS, pagedList } from "../components/lists.js";
import { agentsPanel, nodesPanel, queuesPanel, runsPanel, schedulesPanel } from "../components/overview-panels.js";
import { ago, badge, empty, eventLink, heading, item, jobLink, jobTags, name, panel } from "../components/parts.js";
import { prose } from "../components/prose.js";
import { h } from "../dom.js";
import { number, pluralize, runTime, words } from "../format.js";
import { href } from "../route.js";
import { LIVE_GROUPS, liveCount, statusesIn } from "../statuses.js";
import { store } from "../store.js";

const MAX_SHOWN = 6;
const SUBJECT_ID = /^(?:job|run|event):(\d+)$/;
const SUMMARY_LISTS = ["alerts", "events", "runs", "schedules"];

export const title = () => "Overview";

/** Enough of each of the summary's lists to reach the page on show. */
export const summaryLimit = (route) => PAGE_ITEMS + Math.max(...SUMMARY_LISTS.map((list) => offsetOf(route, list)));

export async function load({ route, summary: whole, read }) {
  const labels = labelParams(route);
  const summary = hasLabelFilter(route) ? await read("summary", { ...labels, limit: summaryLimit(route) }) : whole;
  const filtersOf = (group) => ({ ...labels, status: statusesIn(group, summary) });
  const oldest = (group) => (liveCount(summary, group) ? read("jobs", { ...filtersOf(group), limit: MAX_SHOWN }) : []);
  const [nodes, failedTotal, failed, late, running, waiting] = await Promise.all([
    route.at == null && !store.me.scope.length ? read("nodes") : [],
    read("counts/jobs", filtersOf("failed")),
    read("jobs", { ...filtersOf("failed"), newest: true, limit: MAX_SHOWN }),
    ...LIVE_GROUPS.map(oldest),
  ]);
  return { summary, nodes, failedTotal, failed: failed.reverse(), late, running, waiting };
}

export function frame() {
  const pause = { note: "No job starts and no schedule fires until it is resumed. Running jobs go on." };
  const pauseButton = !store.summary.paused && commandButton("Pause the engine", "", { type: "engine.pause" }, pause);
  return heading("Overview", null, labelFilters(), pauseButton);
}

/** A link that keeps the filters by project, owner and tag. */
const filteredHref = (path, params) => href(path, { ...labelParams(store.page.route), ...params });

export function render({ summary, nodes, failedTotal, ...lists }, route) {
  // Jobs may have moved on between the count and the list. A list that is whole is its own count.
  function countOf(group) {
    const shown = lists[group].length;
    const counted = group === "failed" ? failedTotal.count : liveCount(summary, group);
    return number(shown < MAX_SHOWN ? shown : Math.max(shown, counted));
  }
  const jobs = (group, hint) => jobsPanel(group, lists[group], countOf(group), hint);
  const attention = [
    summary.alert_count > 0 && alertsPanel(summary),
    lists.failed.length > 0 && jobs("failed"),
    lists.late.length > 0 && jobs("late"),
    summary.stale_count > 0 && stalePanel(summary),
  ];
  // The log shows no alerts to a token with a scope.
  const alertHistory = store.me.scope.length ? null : filteredHref("log", { type: "alert.*" });
  const allClear = hasLabelFilter(route)
    ? "Among the definitions that match, no alert is open, and nothing is failed, late or stale."
    : "No alert is open, and nothing is failed, late or stale.";
  return [
    frame(),
    h(
      ".tiles",
      tile("Alerts", "bell", "bad", number(summary.alert_count), alertHistory),
      tile("Failed", "cross", "bad", countOf("failed"), filteredHref("jobs", { show: "failed" })),
      tile("Late", "warning", "warn", countOf("late"), filteredHref("jobs", { show: "late" })),
      tile("Running", "play", "busy", countOf("running"), filteredHref("jobs", { show: "running" })),
      tile("Waiting", "hourglass", "idle", countOf("waiting"), filteredHref("jobs", { show: "waiting" })),
    ),
    h(
      ".columns",
      h(
        ".column",
        !attention.some(Boolean) && h(".panel.all-clear", h("span.lead.good", icon("check")), allClear),
        attention,
        jobs("running", "No job is running."),
        jobs("waiting", "No job is waiting."),
      ),
      h(
        ".column",
        [runsPanel, agentsPanel, schedulesPanel, queuesPanel].map((each) => each(summary)),
        nodesPanel(nodes),
      ),
    ),
  ];
}

function tile(label, symbol, tone, count, link) {
  return h(
    `a.tile.${count === "0" ? "zero" : tone}`,
    { href: link },
    h("span", icon(symbol), label),
    h("strong", count),
  );
}

function alertsPanel({ alerts, alert_count }) {
  const line = (alert) => {
    const ids = [...new Set([alert.subject, ...alert.causes])].flatMap((each) => SUBJECT_ID.exec(each)?.[1] ?? []);
    const links = ids.map((id) => [" ", h("a", { href: href(`why/${id}`) }, `#${id}`)]);
    const extent = alert.count > ids.length && ids.length > 0 && ` (the newest of ${number(alert.count)})`;
    const text = h("span.wrapped", prose(alert.text));
    return item(
      alert.id,
      h("span.lead.bad", icon("bell")),
      text,
      [alert.kind.replaceAll("_", " "), " · ", ago(alert.time), links, extent],
      commandButton(
        "Acknowledge",
        `alert ${alert.id}`,
        { type: "alert.acknowledge", id: alert.id },
        { note: prose(alert.text) },
      ),
    );
  };
  const list = pagedList("alerts", alerts.toReversed(), line, { total: alert_count });
  return panel("Alerts", { count: number(alert_count) }, list);
}

function jobsPanel(group, jobs, count, whenEmpty) {
  const label = words(group);
  if (!jobs.length) return panel(label, {}, empty(whenEmpty));
  const line = (job) =>
    item(
      job.id,
      h("span.status", badge(job.status)),
      [jobLink(job), jobTags(job), h("span.muted.clamped", name(jobNote(job)))],
      null,
      h("span.muted", job.started_at && !job.ended_at ? runTime(job) : ago(job.ended_at ?? job.requested)),
      jobAction(job, group === "failed" ? "restart" : "release", { style: null }),
    );
  const aside = h(
    "a",
    { href: filteredHref("jobs", { show: group }), "aria-label": `See all ${group} jobs` },
    "See all",
  );
  return panel(label, { count, aside }, h("ul.items", jobs.map(line)));
}

function stalePanel({ raised, stale_count }) {
  const line = (event) =>
    item(
      event.id,
      h("span.status", badge("Raised")),
      [
        eventLink(event.event),
        event.key && name(event.key),
        h(
          "span.muted",
          event.taken_by.length ? `taken by ${pluralize(event.taken_by.length, "job")}` : "taken by no job",
        ),
      ],
      null,
      h("span.muted", ago(event.raised_at)),
    );
  const aside = h("a", { href: filteredHref("events", { show: "raised" }) }, "See all Raised");
  const list = pagedList("events", raised.slice(0, stale_count), line, { total: stale_count });
  return panel("Events Raised for over an hour", { count: number(stale_count), aside }, list);
}
