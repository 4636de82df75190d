// Which view shows a place. A view has `title(route)`, `load({ route, summary, read, previous })` and
// `render(data, route)`. Its `frame(route)`, if it has one, stays on show when loading fails, and its
// `summaryLimit(route)` asks for longer lists in the summary.

import * as event from "./event.js";
import * as events from "./events.js";
import * as graph from "./graph.js";
import * as job from "./job.js";
import * as jobs from "./jobs.js";
import * as log from "./log.js";
import * as overview from "./overview.js";
import * as why from "./why.js";

export function viewFor({ section, id, params }) {
  const hasId = /^\d+$/.test(id);
  if (section === "jobs") return hasId ? job : jobs;
  if (section === "events") return params.name ? event : events;
  if (section === "why" && hasId) return why;
  if (section === "graph") return graph;
  return section === "log" ? log : overview;
}
