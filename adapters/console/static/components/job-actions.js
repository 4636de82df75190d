// The buttons for a job's `actions`, which the engine lists, and for a run.

import { words } from "../format.js";
import { statusStyle } from "../statuses.js";
import { commandButton } from "./command.js";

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

export function jobActions(job) {
  return [...new Set([...WORDING.keys(), ...job.actions])].map((action) => jobAction(job, action));
}

/** It is refused if the job has moved on from the status and attempt on show. `event` is the one to waive. */
export function jobAction(job, action, { event, ...overrides } = {}) {
  if (!job.actions.includes(action)) return null;
  const { label = words(action), note = "", ...options } = WORDING.get(action) ?? {};
  const command = { type: `job.${action}`, job: job.id, if_attempt: job.attempt, if_status: job.status };
  return commandButton(label, `${job.definition} #${job.id}`, command, {
    ...options,
    note: `${statusStyle(job.status).word}, attempt ${job.attempt}, for ${job.date}. ${note}`,
    fields: fieldsFor(job, action, event),
    ...overrides,
  });
}

function fieldsFor(job, action, event) {
  const events = event ? [event] : job.waiting_for;
  if (action === "waive") return [{ name: "event", label: "Event", required: true, options: events }];
  if (action !== "restart" || job.phases.flatMap((phase) => phase.tasks).length + job.phases.length <= 2) return [];
  return [{ name: "from_failed", label: "Leave out the tasks that succeeded", kind: "checkbox" }];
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

export function submitButton(definition) {
  const fields = [
    { name: "job", label: "Job definition", required: true, value: definition },
    { name: "parameters", label: "Parameters", kind: "lines", placeholder: "NAME=value", parse: parametersIn },
    { name: "hold", label: "Submit it held", kind: "checkbox" },
  ];
  return commandButton("Submit", "a job", { type: "job.submit" }, { fields, style: "primary", made: "the job" });
}

function parametersIn(text) {
  const parameters = new Map();
  for (const line of text.split(/\r?\n/).filter((each) => each.trim())) {
    const [name, value] = line.split(/=(.*)/s).map((part, index) => (index ? part : part.trim()));
    if (value === undefined) throw new Error(`write the parameter “${line}” as NAME=value`);
    if (parameters.has(name)) throw new Error(`the parameter ${name} is given twice`);
    parameters.set(name, value);
  }
  return JSON.stringify(Object.fromEntries(parameters));
}
