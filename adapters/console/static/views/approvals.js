// The jobs that wait for an approval, with what each would run with.

import { segments } from "../components/filters.js";
import { askedBy, jobAction } from "../components/job-actions.js";
import { labelFilters, labelParams } from "../components/labels.js";
import { pageOf } from "../components/lists.js";
import { ago, empty, heading, item, jobLink, keyTag, name, parameterLines } from "../components/parts.js";
import { h } from "../dom.js";
import { pluralize } from "../format.js";
import { store } from "../store.js";

export const title = () => "Approvals";

const mayApprove = () => store.me.commands.includes("job.approve");

export async function load({ route, read }) {
  const isOfEveryone = route.params.show === "all" || !mayApprove();
  const [own, all] = await Promise.all([
    mayApprove() ? read("approvals", labelParams(route)) : [],
    isOfEveryone && read("approvals", { ...labelParams(route), everyone: true }),
  ]);
  return { jobs: all || own, ownIds: new Set(own.map((job) => job.id)), isOfEveryone };
}

export function frame(route) {
  const shows = [
    [null, "For me"],
    ["all", "For anyone"],
  ];
  return [heading("Approvals"), h(".toolbar", mayApprove() && segments("Whose", route, "show", shows), labelFilters())];
}

export function render({ jobs, ownIds, isOfEveryone }, route) {
  const page = pageOf("approvals", jobs);
  const lines = page.rows.map((job) => line(job, ownIds.has(job.id)));
  const footer = page.pager ?? h("footer.pager", h("span.muted", `${pluralize(jobs.length, "job")}, oldest first`));
  const nothing = isOfEveryone
    ? empty("No job waits for an approval.")
    : empty("Nothing waits for your approval.", "You can't approve what you asked for or have approved already.");
  return [frame(route), h(".panel", jobs.length ? [h("ul.items", lines), footer] : nothing)];
}

function line(job, isOwn) {
  const given = ({ actor, comment }) => h("p", "Approved by ", name(actor), ": ", h("q", h("bdi", comment)));
  return item(
    job.id,
    null,
    [jobLink(job), keyTag(job), h("span.muted", `needs ${pluralize(job.approvals_lacking, "approval")}`)],
    [
      [`For ${job.date} · requested `, ago(job.requested), ".", askedBy(job)],
      parameterLines(job.parameters),
      job.approvals.map(given),
    ],
    isOwn && [jobAction(job, "approve"), jobAction(job, "reject")],
  );
}
