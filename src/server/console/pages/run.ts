import { html } from "hono/html";
import { z } from "zod";
import { printable } from "../../../domain/text/text.ts";
import { planPath, pullPath, runPath, slugOf } from "../../comments/addresses.ts";
import type { RunHistoryEntry } from "../../store/run-history.ts";
import { duration, facts, link, name, pullLink, time } from "../markup.ts";
import { requestedPull } from "../parts/pulls.ts";
import { outcomeBadge } from "../parts/runs.ts";
import { readLogFrom } from "../read-log.ts";
import { API_PATH, repositoryEndpoint, repositoryPage, type RepositoryRequest } from "../route.ts";

const Offset = z.coerce.number().int().nonnegative().catch(0);
const TITLES = {
  discover: "Discovery",
  plan: "Plan",
  apply: "Apply",
  read: "Output lookup",
  inspect: "State inspection",
  probe: "Probe",
};

function requestedRun({ services, repository, context }: RepositoryRequest): Promise<RunHistoryEntry | undefined> {
  return services.store.runHistory.find(repository.id, context.req.param("id") ?? "");
}

export const runPage = repositoryPage({
  path: "/runs/:id",
  access: "write",
  load: requestedRun,
  render(run, { repository }) {
    const { id, kind, stackId, ending } = run;
    const title = stackId === null ? TITLES[kind] : `${TITLES[kind]} of ${printable(stackId)}`;
    const planId = ending?.plan ? id : run.planId;
    return {
      title,
      styles: ["log"],
      scripts: ["log"],
      // A worker that was given up may still report.
      refreshSeconds: ending === null ? 2 : ending.outcome === "apply-unknown" ? 5 : undefined,
      body: html`<h1>${title}</h1>
        ${facts({
          Outcome: html`<span role="status">${outcomeBadge(run)}</span>`,
          "Pull request": pullLink(repository, run.pull),
          Run: name(id),
          Plan: planId === null ? "" : html`${name(planId)} ${link(planPath(repository, planId), "Diff")}`,
          Commit: name(run.commit.slice(0, 7)),
          Started: time(run.startedAt),
          Took: ending === null ? "" : duration(ending.at - run.startedAt),
        })}`,
      afterBody: html`<div id="notice" class="callout waiting" role="alert" hidden></div>
        <noscript><p>The log needs JavaScript.</p></noscript>
        <pre
          id="log"
          role="log"
          aria-label="Log"
          tabindex="0"
          data-source="${API_PATH + runPath(repository, id)}/log"
        ></pre>`,
    };
  },
});

export const logEndpoint = repositoryEndpoint({
  path: "/runs/:id/log",
  json: true,
  access: "write",
  async respond(request) {
    const [run, offset] = [await requestedRun(request), Offset.parse(request.context.req.query("from"))];
    return run && Response.json(await readLogFrom(request.services.artifacts, run, offset, Date.now()));
  },
});

/** Leads to the stack's latest log. While its run has not started, it leads to the stack on the pull request's page. */
export const latestLog = repositoryEndpoint({
  path: "/pulls/:number/logs/:slug{[0-9a-f]+}",
  json: false,
  access: "write",
  async respond(request) {
    const [{ services, repository, context }, subject] = [request, requestedPull(request)];
    if (subject === undefined) return undefined;
    const slug = context.req.param("slug");
    const isOwn = ({ stackId }: { stackId: string | null }): boolean => stackId !== null && slugOf(stackId) === slug;
    const [runs, overview] = await Promise.all([
      services.store.runHistory.of(subject),
      services.store.overviews.read(subject),
    ]);
    const run = runs.find((each) => isOwn(each) && each.kind !== "read");
    const due = overview?.stacks.some(({ id, underWay }) => underWay && isOwn({ stackId: id })) === true;
    const waiting = run === undefined || (due && run.ending !== null && run.startedAt < (overview?.at ?? 0));
    return context.redirect(waiting ? `${pullPath(repository, subject.number)}#s${slug}` : runPath(repository, run.id));
  },
});
