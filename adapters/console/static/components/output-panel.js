// A job's output, with the choice of attempt and task. Unless the address says otherwise, it shows the failure.

import { h } from "../dom.js";
import { hrefWith, navigate } from "../route.js";
import { output } from "./output.js";
import { empty, panel } from "./parts.js";

const ALL_TASKS = "*";
const MAX_ENDS = 1_000;

/** Gives `{ attempt, task, tasks }`. A task is named `phase/name`. */
export async function loadOutputChoice(job, { params }, read) {
  const current = job.phases.flatMap((phase) =>
    phase.tasks.map((task) => ({ name: `${phase.name}/${task.name}`, failed: task.status === "Failed" })),
  );
  // A job that waits to be tried again has printed nothing yet in its new attempt.
  const latest = current.length ? job.attempt : Math.max(1, job.attempt - 1);
  const attempt = Math.min(Number(params.attempt) || latest, job.attempt);
  const tasks = attempt === job.attempt ? current : await tasksOfAttempt(job, attempt, read);
  const failure = tasks.length > 1 && tasks.find((task) => task.failed)?.name;
  return { attempt, task: params.task || failure || ALL_TASKS, tasks };
}

async function tasksOfAttempt(job, attempt, read) {
  const { entries } = await read("log/recent", { job: job.id, type: "task.ended", limit: MAX_ENDS });
  return entries
    .filter(({ entry }) => entry.attempt === attempt)
    .map(({ entry }) => ({ name: `${entry.phase}/${entry.task}`, failed: entry.exit_code !== 0 }));
}

export function outputPanel(job, { attempt, task, tasks }, route) {
  // A box is too narrow for a long phase's name as well, so that is shown only if tasks share a name.
  const withoutPhase = (name) => name.slice(name.indexOf("/") + 1);
  const areDistinct = new Set(tasks.map(({ name }) => withoutPhase(name))).size === tasks.length;
  const shortName = (name) => (areDistinct ? withoutPhase(name) : name);
  const taskOptions = tasks.map(({ name, failed }) => [name, `${shortName(name)}${failed ? " (failed)" : ""}`]);
  const attempts = Array.from({ length: job.attempt }, (_, n) => [job.attempt - n, `Attempt ${job.attempt - n}`]);
  const aside = h(
    ".actions",
    tasks.length > 1 && select("Task", "task", task, [[ALL_TASKS, "All tasks"], ...taskOptions]),
    job.attempt > 1 && select("Attempt", "attempt", attempt, attempts),
  );
  const isCurrent = attempt === job.attempt;
  if (isCurrent && !tasks.length) return panel("Output", { aside }, empty("No task has started."));
  const isPast = route.at != null;
  const isOver = !isCurrent || Boolean(job.ended_at);
  const follow = !isPast && !isOver && !document.hidden;
  return panel(
    "Output",
    { aside },
    isPast && !isOver && h("p.note", "Output is not in the log, so this includes what the attempt printed later."),
    output({ id: job.id, attempt, task: task === ALL_TASKS ? null : task, follow }, isOver),
  );
}

function select(label, parameter, chosen, options) {
  const onchange = ({ target }) => navigate(hrefWith({ [parameter]: target.value }), { replace: true });
  return h(
    "select",
    { "aria-label": label, value: String(chosen), onchange },
    options.map(([value, text]) => h("option", { key: value, value: String(value) }, text)),
  );
}
