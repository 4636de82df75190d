// The buttons for a job's `actions`, which the engine lists, and for a run.

import { get } from "../api.js";
import { h } from "../dom.js";
import { pluralize, words } from "../format.js";
import { statusStyle } from "../statuses.js";
import { commandButton } from "./command.js";
import { badge, id, name, parameterLines } from "./parts.js";

// In the order they are offered. An action that is not here follows them, under its own name.
const WORDING = new Map([
  ["restart", { label: "Restart", style: "primary", note: "Runs it again as a new attempt." }],
  ["release", { label: "Release", style: "primary" }],
  ["approve", { label: "Approve", style: "primary", commentRequired: true }],
  ["start", { label: "Start now", note: "Starts it at once, whatever it is waiting for." }],
  ["hold", { label: "Hold" }],
  ["waive", { label: "Waive", note: "The job stops waiting for this event." }],
  ["review", { label: "Review", note: "Shows that someone is looking into it." }],
  ["fix", { label: "Mark fixed", note: "Counts as a success, so what waits for it may go on." }],
  ["mark_ok", { label: "Mark OK", note: "Counts as a success, so what waits for it may go on." }],
  ["mark_failed", { label: "Mark failed", style: "danger" }],
  ["skip", { label: "Skip" }],
  ["reject", { label: "Reject", style: "danger", commentRequired: true }],
  ["cancel", { label: "Cancel job", style: "danger" }],
  ["kill", { label: "Kill", style: "danger", note: "Stops its processes. The job then fails." }],
  ["abandon", { label: "Abandon", style: "danger", note: "Gives up on its outcome and frees its slot." }],
]);

const FROM_FAILED = { name: "from_failed", label: "Leave out the tasks that succeeded", kind: "checkbox" };
const NEW_EVENTS = { name: "new_events", label: "Take events that have come since", kind: "checkbox" };

// Their dialogs show what the job would run with.
const ACTIONS_ON_PARAMETERS = ["approve", "reject", "restart", "start"];

export function jobActions(job) {
  return [...new Set([...WORDING.keys(), ...job.actions])].map((action) => jobAction(job, action));
}

/** It is refused if the job has moved on from the status and attempt on show. `event` is the one to waive. */
export function jobAction(job, action, { event, ...overrides } = {}) {
  if (!job.actions.includes(action)) return null;
  const { label = words(action), note = "", ...options } = WORDING.get(action) ?? {};
  const command = { type: `job.${action}`, job: job.id, if_attempt: job.attempt, if_status: job.status };
  const standing = `${statusStyle(job.status).word}, attempt ${job.attempt}, for ${job.date}. `;
  return commandButton(label, `${job.definition} #${job.id}`, command, {
    ...options,
    note: [standing, note, askedBy(job), ACTIONS_ON_PARAMETERS.includes(action) && parameterLines(job.parameters)],
    fields: fieldsFor(job, action, event),
    ...overrides,
  });
}

/** Has a job that is yet to start give up an event for one that has come since. */
export function newEventsButton({ id, definition, gate, events, attempt, status }) {
  if (gate == null || !events.length) return null;
  const command = { type: "job.restart", job: id, new_events: true, if_attempt: attempt, if_status: status };
  return commandButton("Take new events", `${definition} #${id}`, command, {
    note: "Gives up an event that it took for one that has come since, such as a corrected file. Approvals lapse.",
  });
}

/** Who brought about a job that still needs approval. */
export function askedBy({ requesters, approvals_lacking }) {
  if (!approvals_lacking || !requesters.length) return null;
  return h("span", " Asked for by ", h("bdi", requesters.join(", ")), ".");
}

function fieldsFor(job, action, event) {
  const events = event ? [event] : job.waiting_for;
  if (action === "waive") return [{ name: "event", label: "Event", required: true, options: events }];
  if (action !== "restart") return [];
  const hasSeveralTasks = job.phases.flatMap((phase) => phase.tasks).length + job.phases.length > 2;
  return [...(hasSeveralTasks ? [FROM_FAILED] : []), ...(job.events.length ? [NEW_EVENTS] : [])];
}

export function runActions({ id, workflow, date, status, held }) {
  if (status !== "Open") return [];
  const action = (label, type, options) =>
    commandButton(label, `${workflow} #${id} for ${date}`, { type, workflow, run: id }, options);
  return [
    held ? action("Release", "workflow.release") : action("Hold", "workflow.hold"),
    action("Cancel run", "workflow.cancel", { style: "danger", note: "Cancels its jobs that have not started." }),
  ];
}

/** Restarts a job of a run and all that follows it, after showing what that would run. */
export function runAgainButton(job) {
  if (job.run == null || !job.actions.includes("restart")) return null;
  const command = {
    type: "job.restart",
    job: job.id,
    downstream: true,
    if_attempt: job.attempt,
    if_status: job.status,
  };
  return commandButton("Run again from here", `${job.definition} #${job.id}`, command, {
    note: `Runs it again for ${job.date}, and then all that follows it.`,
    fields: [{ name: "as_built", label: "Keep the definitions that the jobs had", kind: "checkbox" }, NEW_EVENTS],
    preview: {
      params: ({ as_built, new_events }) => ({
        downstream: true,
        as_built: Boolean(as_built),
        new_events: Boolean(new_events),
      }),
      load: (params) => get(`jobs/${job.id}/restart-preview`, params),
      draw: restartPreview,
    },
  });
}

function restartPreview({ jobs, events, reopens }) {
  const line = (job) =>
    h(
      "li",
      name(job.definition),
      " ",
      id(job.id),
      " ",
      badge(job.status),
      job.redefined && " takes its edited definition",
    );
  const raised = [...new Set(events.map((each) => each.event))];
  return [
    h("p", h("strong", `It runs ${pluralize(jobs.length, "job")}`), reopens != null && `, and reopens run #${reopens}`),
    raised.length > 0 && h("p", "It may raise again: ", name(raised.join(", "))),
    h("ul", jobs.map(line)),
  ];
}
