// Jobs as rows, with a timeline of when each waited and ran.

import { h } from "../dom.js";
import { clockTime, now, number, pluralize, runTime } from "../format.js";
import { statusStyle } from "../statuses.js";
import { badge, jobLink, jobTags, name, time } from "./parts.js";
import { table } from "./table.js";

const MAX_NAMED = 3;
// These tell more than the exit code that they led to.
const STOPPED_BY = new Map([
  ["killed", "killed"],
  ["timeout", "killed at its timeout"],
]);

/** One line on what holds a job up, or how it ended. */
export function jobNote(job) {
  if (job.ended_at) {
    const tasks = job.phases.flatMap((phase) => phase.tasks);
    const stopped = tasks.length > 0 && tasks.every((task) => task.stopped);
    const exit = job.exit_code ? `exit ${job.exit_code}` : "";
    const code = STOPPED_BY.get(job.reason) ?? (stopped ? "stopped" : exit);
    const told = job.description === String(job.exit_code) ? "" : job.description;
    return [code, told].filter(Boolean).join(": ") || (job.exit_code == null && job.reason?.replaceAll("_", " ")) || "";
  }
  if (job.overran) return "past its longest run time";
  if (job.gate === "EventWait") return `needs ${someOf(needsOf(job))}`;
  if (job.gate === "ApprovalWait")
    return job.approvals_lacking ? `needs ${pluralize(job.approvals_lacking, "approval")}` : "approved";
  if (job.gate === "DependencyWait") return job.workflow ? `in ${job.workflow}` : "after an earlier date";
  const uses = Object.keys(job.uses);
  if (job.gate === "Queued") return `in queue ${job.queue}${uses.length ? `, to use ${someOf(uses)}` : ""}`;
  if (job.gate === "Scheduled") return job.attempt > 1 ? `attempt ${job.attempt}` : `for ${clockTime(job.requested)}`;
  if (job.agent) return `on agent ${job.agent}`;
  return job.phases.length > 1 ? job.phases.find((phase) => phase.status === "Running")?.name : "";
}

function someOf(names) {
  const more = names.length - MAX_NAMED;
  return names.slice(0, MAX_NAMED).join(", ") + (more > 0 ? ` and ${number(more)} more` : "");
}

export function jobTable(jobs, identity) {
  const spans = jobs.map(spanOf);
  const until = Math.max(...spans.map((span) => span.ended));
  const starts = spans.map((span) => span.started).filter(Boolean);
  // One long wait must not squeeze the bars of all that ran.
  const earliest = starts.length ? until - 2 * (until - Math.min(...starts)) : -Infinity;
  const from = Math.min(until - 1, Math.max(earliest, Math.min(...spans.map((span) => span.asked))));
  const percent = (instant) => `${(100 * Math.max(0, instant - from)) / (until - from)}%`;

  function bars(job) {
    const { asked, started, ended } = spanOf(job);
    const bar = (kind, start, end) => h(`span.${kind}`, { "--from": percent(start), "--until": percent(end) });
    const ran = started != null && bar(`ran.${statusStyle(job.status).tone}`, started, ended);
    return h(".track", { "aria-hidden": true }, bar("waited", asked, started ?? ended), ran);
  }

  const axis = h("span.axis", h("span", clockTime(from)), h("span.unseen", "Timeline"), h("span", clockTime(until)));
  const columns = [
    { title: "Job", class: "job main", cell: (job) => [jobLink(job), jobTags(job)] },
    { title: "Status", class: "status", cell: (job) => badge(job.status) },
    { title: "Detail", class: "muted", cell: (job) => h(".clamped", name(jobNote(job))) },
    { title: "Started", class: "when", cell: (job) => time(job.started_at) },
    { title: "Ran for", class: "figure", cell: runTime },
    { title: axis, class: "timeline optional", cell: bars },
  ];
  return table({ label: "Jobs", identity, columns, rows: jobs, keyOf: (job) => job.id });
}

function spanOf(job) {
  const started = job.started_at && Date.parse(job.started_at);
  const ended = job.ended_at ? Date.parse(job.ended_at) : now();
  return { asked: Math.min(Date.parse(job.requested), started ?? ended), started, ended };
}

/** The events that a job lacks, with those of one `any` as one entry. */
function needsOf(job) {
  const choice = (event) => job.any_of.find((events) => events.includes(event))?.join(" or ") ?? event;
  return [...new Set(job.waiting_for.map(choice))];
}
