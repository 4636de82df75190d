// The end of a job's output, followed while the job runs.

import { stream } from "../api.js";
import { h } from "../dom.js";
import { sentence } from "../format.js";
import { requestRender, store } from "../store.js";
import { button, empty } from "./parts.js";

const MAX_KEPT = 100_000;
const RENDER_INTERVAL_MS = 200;
const RETRY_MS = 1_000;
// Colours and cursor movements mean nothing here.
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]/g;

let reading = null;

/** `source` is `{ id, attempt, task, follow }`. */
export function output(source, isOver) {
  const identity = JSON.stringify([source.id, source.attempt, source.task]);
  const reachesEnd = source.follow || isOver;
  if (reading?.identity !== identity || (reachesEnd && !reading.reachesEnd)) start(identity, source, reachesEnd);
  const current = reading;
  const text = current.text.replace(TERMINAL_CODES, "");
  const box = {
    key: identity,
    tabindex: 0,
    role: "group",
    "aria-label": "Output",
    onscroll({ target }) {
      current.atEnd = target.scrollTop + target.clientHeight >= target.scrollHeight - 24;
    },
    patched(element) {
      if (current.atEnd && current.drawn !== text) element.scrollTop = element.scrollHeight;
      current.drawn = text;
    },
  };
  return [
    current.isPaused
      ? h(
          "p.note",
          "Paused while you read, and there is more. ",
          button("Follow", () => (current.atEnd = true)),
        )
      : current.isCut &&
        h("p.note", "This is the end of it. ", h("code", `latchlog output ${source.id}`), " prints it all."),
    text ? h("pre.output", box, text) : empty(current.problem ?? (current.done ? "No output." : "No output yet.")),
  ];
}

function stopOutput() {
  reading?.controller.abort();
  reading = null;
}

function start(identity, source, reachesEnd) {
  stopOutput();
  const { path } = store.page.route;
  reading = { identity, path, reachesEnd, controller: new AbortController(), text: "", atEnd: true };
  read(reading, source);
}

async function read(current, { id, ...params }) {
  const { signal } = current.controller;
  let [text, timer] = ["", null];
  const show = () => {
    timer = null;
    // While someone reads further up, dropping the start would move the text under their eyes.
    const wasPaused = current.isPaused;
    current.isPaused = !current.atEnd && text.length > MAX_KEPT && !signal.aborted;
    if (current.isPaused) {
      if (!wasPaused) requestRender();
      timer = later();
      return;
    }
    current.isCut ||= new Blob([text]).size >= MAX_KEPT;
    current.text = text.slice(-MAX_KEPT);
    requestRender();
  };
  const later = () => setTimeout(show, RENDER_INTERVAL_MS);
  try {
    for await (const part of stream(`jobs/${id}/output`, { ...params, tail: MAX_KEPT }, signal)) {
      text = (text + part).slice(-MAX_KEPT - 1);
      timer ??= current.text ? later() : setTimeout(show);
    }
  } catch (error) {
    if (signal.aborted) return;
    if (error.isOutage) return setTimeout(read, RETRY_MS, current, { id, ...params });
    current.problem = sentence(error.message);
  }
  clearTimeout(timer);
  current.done = true;
  show();
}

setInterval(() => store.page?.route.path === reading?.path || stopOutput(), RETRY_MS);
// A hidden tab holds no connection, as a browser allows only six.
document.addEventListener("visibilitychange", () => reading && !reading.done && stopOutput());
