// Whatever an id names. A job has a page of its own; a run or an event is explained here.

import { badge, eventLink, heading, id, name } from "../components/parts.js";
import { blockersPanel, whyPanel } from "../components/why.js";
import { h } from "../dom.js";
import { currentRoute, href, navigate } from "../route.js";

export const title = (route) => `Why #${route.id}`;

export async function load({ route, read }) {
  const why = await read(`why/${route.id}`);
  if (why.kind === "job" && currentRoute().path === route.path) navigate(href(`jobs/${why.id}`), { replace: true });
  return why;
}

export function render(why) {
  const about = {
    run: ["A workflow run · ", h("a", { href: href(`runs/${why.id}`) }, "Graph and timeline")],
    event: ["An event of ", eventLink(why.name)],
  }[why.kind];
  return [heading([name(why.name), id(why.id), badge(why.status)], about), blockersPanel(why), whyPanel(why)];
}
