// Which view shows a place. A view has `title(route)`, `load({ route, summary, read, previous })` and
// `render(data, route)`. Its `frame(route)`, if it has one, stays on show when loading fails, and its
// `summaryLimit(route)` asks for longer lists in the summary.

import { KINDS } from "../catalog.js";
import * as approvals from "./approvals.js";
import * as definition from "./definition.js";
import * as definitions from "./definitions.js";
import * as event from "./event.js";
import * as events from "./events.js";
import * as graph from "./graph.js";
import * as job from "./job.js";
import * as jobs from "./jobs.js";
import * as log from "./log.js";
import * as overview from "./overview.js";
import * as reports from "./reports.js";
import * as resources from "./resources.js";
import * as run from "./run.js";
import * as runs from "./runs.js";
import * as schedules from "./schedules.js";
import * as why from "./why.js";

const BY_SECTION = { approvals, definitions, events, graph, jobs, log, reports, resources, runs, schedules };
const BY_SECTION_WITH_ID = { jobs: job, runs: run, why };

export function viewFor({ section, id, params }) {
  if (/^\d+$/.test(id) && Object.hasOwn(BY_SECTION_WITH_ID, section)) return BY_SECTION_WITH_ID[section];
  if (section === "events" && params.name) return event;
  if (section === "definitions" && params.name && Object.hasOwn(KINDS, params.kind)) return definition;
  return Object.hasOwn(BY_SECTION, section) ? BY_SECTION[section] : overview;
}
