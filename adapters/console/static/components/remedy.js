// What would release a waiting job. The engine names `latchlog` commands, and these become buttons and links.

import { h } from "../dom.js";
import { href } from "../route.js";
import { commandButton } from "./command.js";
import { exactly } from "./filters.js";
import { jobAction } from "./job-actions.js";
import { name } from "./parts.js";
import { prose } from "./prose.js";

// One argument, as a shell quotes it.
const WORD = String.raw`((?:'[^']*'|"'")+|[^\s,;]+(?:,[^\s,;]+)*)`;
const unquote = (word) => word?.replace(/'([^']*)'|"(')"/g, "$1$2");

/** Each takes the job on show, if any, and the command's arguments. */
const COMMANDS = [
  [String.raw`job ([a-z-]+) (\d+)(?: --event ${WORD})?`, onJob],
  [String.raw`(raise|clear) ${WORD}(?: --key ${WORD})?`, onEvent],
  [`queue release ${WORD}`, (_, queue) => offer("Release", `queue ${queue}`, { type: "queue.release", queue })],
  [String.raw`workflow release ${WORD} --date [\d-]+`, (_, workflow) => `releasing the run of ${workflow}`],
  ["resume", () => offer("Resume", "the engine", { type: "engine.resume" })],
  [String.raw`why (\d+)`, (_, id) => h("a", { href: href(`why/${id}`) }, `why #${id} waits`)],
].map(([pattern, draw]) => [new RegExp(`latchlog ${pattern}`), draw]);

export function remedy(text, job) {
  const found = COMMANDS.map(([pattern, draw]) => [pattern.exec(text), draw]).filter(([match]) => match);
  if (!found.length) return prose(text);
  const [[match, draw]] = found.sort(([a], [b]) => a.index - b.index);
  const rest = text.slice(match.index + match[0].length);
  return [prose(text.slice(0, match.index)), draw(job, ...match.slice(1).map(unquote)), remedy(rest, job)];
}

function onJob(job, verb, id, event) {
  const words = `${verb.replaceAll("-", " ")} #${id}`;
  if (job?.id !== Number(id)) return h("a", { href: href(`jobs/${id}`) }, words);
  return jobAction(job, verb.replaceAll("-", "_"), { style: null, event }) ?? words;
}

function onEvent(_, verb, event, key) {
  const place = href("events", { name: event, key: key && exactly(key) });
  return h("a", { href: place }, `${verb} `, name(key ? `${event}/${key}` : event));
}

function offer(label, subject, command) {
  return commandButton(label, subject, command) ?? `${label.toLowerCase()} ${subject}`;
}
