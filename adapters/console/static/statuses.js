// How each status looks: a word and an icon as well as a colour. The engine says which statuses make up each group.

import { words } from "./format.js";
import { store } from "./store.js";

const STATUS_STYLES = {
  Scheduled: ["Scheduled", "idle", "clock"],
  Held: ["Held", "held", "pause"],
  DependencyWait: ["Dependency wait", "idle", "hourglass"],
  EventWait: ["Event wait", "idle", "hourglass"],
  Queued: ["Queued", "idle", "queue"],
  LateToStart: ["Late to start", "warn", "warning"],
  MissedLatestStartTime: ["Missed latest start", "warn", "warning"],
  StartAttempted: ["Starting", "busy", "play"],
  StillAttemptingStart: ["Still starting", "warn", "warning"],
  Running: ["Running", "busy", "play"],
  LateToFinish: ["Late to finish", "warn", "warning"],
  FinishedOk: ["Finished OK", "good", "check"],
  Failed: ["Failed", "bad", "cross"],
  UnderReview: ["Under review", "warn", "eye"],
  Fixed: ["Fixed", "good", "check"],
  Skipped: ["Skipped", "idle", "skip"],
  Cancelled: ["Cancelled", "idle", "ban"],
  Unknown: ["Unknown", "bad", "question"],
  Open: ["Open", "busy", "play"],
  AtRisk: ["At risk", "warn", "warning"],
  Completed: ["Completed", "good", "check"],
  Raised: ["Raised", "signal", "flag"],
  NotRaised: ["Not raised", "idle", "ring"],
  Pending: ["Pending", "idle", "queue"],
  Suspended: ["Suspended", "held", "ban"],
  NotRun: ["Not run yet", "idle", "ring"],
  NotReached: ["Not reached", "idle", "ring"],
  Connected: ["Connected", "good", "check"],
  Silent: ["Silent", "bad", "cross"],
  NeverSeen: ["Never seen", "warn", "question"],
  Leader: ["Leader", "good", "check"],
  Standby: ["Standby", "idle", "pause"],
  Away: ["Away", "bad", "cross"],
};

// A status with no style of its own looks like the first group that it is in.
const GROUP_STYLES = {
  failed: ["bad", "cross"],
  late: ["warn", "warning"],
  running: ["busy", "play"],
  waiting: ["idle", "hourglass"],
};

export function statusStyle(status) {
  const [word, tone, icon] = Object.hasOwn(STATUS_STYLES, status) ? STATUS_STYLES[status] : styleByGroup(status);
  return { word, tone, icon };
}

function styleByGroup(status) {
  const group = Object.keys(GROUP_STYLES).find((each) => statusesIn(each).includes(status));
  return [words(status), ...(GROUP_STYLES[group] ?? ["idle", "ring"])];
}

export function statusesIn(group, { status_groups } = store.summary) {
  return Object.hasOwn(status_groups, group) ? status_groups[group] : [];
}

/** The groups whose jobs the summary counts in full. */
export const LIVE_GROUPS = ["late", "running", "waiting"];

export function liveCount(summary, group) {
  return statusesIn(group, summary).reduce((sum, status) => sum + (summary.job_counts[status] ?? 0), 0);
}

/** An open run shows a failure before where it waits. */
export function runStatus(run) {
  if (run.status !== "Open") return run.status;
  return run.failed > 0 ? "Failed" : (run.gate ?? "Open");
}
