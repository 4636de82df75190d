// How each status looks, and the groups that the filters offer. Each has a word and an icon as well as a colour.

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

export function statusStyle(status) {
  const [word, tone, icon] = Object.hasOwn(STATUS_STYLES, status) ? STATUS_STYLES[status] : [status, "idle", "ring"];
  return { word, tone, icon };
}

export const GROUPS = new Map([
  ["failed", { label: "Failed", statuses: ["Failed", "Unknown", "UnderReview"] }],
  [
    "late",
    { label: "Late", statuses: ["LateToStart", "MissedLatestStartTime", "StillAttemptingStart", "LateToFinish"] },
  ],
  ["running", { label: "Running", statuses: ["StartAttempted", "Running"] }],
  ["waiting", { label: "Waiting", statuses: ["Scheduled", "Held", "DependencyWait", "EventWait", "Queued"] }],
  ["done", { label: "Done", statuses: ["FinishedOk", "Fixed", "Skipped", "Cancelled"] }],
]);

export function liveCount(summary, group) {
  return GROUPS.get(group).statuses.reduce((sum, status) => sum + (summary.job_counts[status] ?? 0), 0);
}
