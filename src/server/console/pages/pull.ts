import { html } from "hono/html";
import type { BlockerMessage } from "../../../domain/blockers/blocker.ts";
import type { RunSummary } from "../../../domain/runs/run-history.ts";
import { printable, some } from "../../../domain/text/text.ts";
import { planPath, runPath, slugOf } from "../../comments/addresses.ts";
import { sentence } from "../../comments/blockers.ts";
import { Tone, type PullRequestOverview, type StackOverview } from "../../comments/overview.ts";
import type { View } from "../layout.ts";
import { badge, callout, facts, link, name, prose, changeCounts, time, type Cell, type Html } from "../markup.ts";
import { stackGraph } from "../parts/graph.ts";
import { checkBadges, STALE, requestedPull } from "../parts/pulls.ts";
import { runTable } from "../parts/runs.ts";
import { repositoryPage, type RepositoryRequest } from "../route.ts";

const LISTED_RUNS = 50;

interface Stack extends StackOverview {
  /** The stack's latest run. */
  run: Pick<RunSummary, "id" | "ending"> | null;
}

function reason({ summary, remedy }: BlockerMessage): Html {
  return html`${prose(sentence(summary))} <span class="muted">${prose(remedy)}</span>`;
}

/** Outside its stack's section, a blocker names its stack. */
function namedReason(blocker: BlockerMessage): Html {
  return html`${blocker.stackId === undefined ? "" : html`${name(blocker.stackId)}: `}${reason(blocker)}`;
}

/** Until a reconcile has read it, Planlock cannot tell a pull request from a number that names none. */
function unread(number: number, failing: boolean, url: string): View {
  const why = failing
    ? "Planlock's attempts to read this pull request fail, and it keeps trying. The server's log has the reason."
    : "Planlock has no record of this pull request. It may be too new, have ended over 30 days ago, or not exist.";
  return {
    title: `#${number}`,
    styles: ["pull"],
    refreshSeconds: 2,
    body: html`<h1>Pull request #${number}</h1>
      ${callout(failing ? "bad" : "quiet", html`${why} ${link(url, "Look on GitHub")}`)}`,
  };
}

/** The links have ids, so that a refresh leaves the focus on the one that had it. */
function linksOf({ id, planId, run }: Stack, { repository, canWrite }: RepositoryRequest): Cell[] {
  if (!canWrite) return [];
  const log = run?.ending === null ? "Live log" : "Log";
  return [
    planId === null ? "" : html`<a id="d${slugOf(id)}" href="${planPath(repository, planId)}">Diff</a>`,
    run === null ? "" : html`<a id="l${slugOf(id)}" href="${runPath(repository, run.id)}">${log}</a>`,
  ];
}

function stackItem(stack: Stack, after: readonly string[], request: RepositoryRequest): Html {
  const about = [
    ...(stack.reason === null ? [] : [`Affected because ${stack.reason}`]),
    ...(after.length === 0 ? [] : [`goes after ${some(after)}`]),
    ...stack.remarks,
  ];
  const blocked = stack.tone === "bad" ? "bad" : "waiting";
  return html`<section class="stack" id="s${slugOf(stack.id)}" aria-label="${printable(stack.id)}" tabindex="-1">
    <div class="row">
      <h3>${printable(stack.id)}</h3>
      ${badge(stack.tone, stack.status)} ${changeCounts(stack.counts)}
      <span class="links">${linksOf(stack, request)}</span>
    </div>
    ${about.length > 0 ? html`<p class="muted">${prose(`${about.join("; ")}.`)}</p>` : ""}
    ${stack.blockers.map((blocker) => callout(blocked, reason(blocker)))}
    ${stack.warnings.map((warning) => callout("quiet", reason(warning)))}
  </section>`;
}

function stackList(stacks: readonly Stack[], edges: PullRequestOverview["edges"], request: RepositoryRequest): Html {
  const after = new Map(stacks.map(({ id }): [string, string[]] => [id, []]));
  for (const { from, to } of edges) after.get(to)?.push(from);
  const gravestFirst = stacks.toSorted((a, b) => Tone.options.indexOf(a.tone) - Tone.options.indexOf(b.tone));
  return html`<h2>Stacks</h2>
    ${request.canWrite ? "" : html`<p class="muted">Diffs and logs are for people with write access.</p>`}
    <div class="card stacks">
      ${gravestFirst.map((stack) => stackItem(stack, after.get(stack.id) ?? [], request))}
    </div>`;
}

export const pullPage = repositoryPage({
  path: "/pulls/:number",
  access: "read",
  async load(request) {
    const [{ store, app }, subject] = [request.services, requestedPull(request)];
    if (subject === undefined) return undefined;
    const [overview, failing] = await Promise.all([store.overviews.read(subject), store.schedule.isFailing(subject)]);
    const known = { number: subject.number, failing, url: app.pullUrl(request.repository, subject.number) };
    if (overview === undefined) return { ...known, state: "unknown" as const };
    const runs = await store.runHistory.of(subject);
    const latest = new Map(runs.toReversed().map(({ stackId, id, ending }) => [stackId, { id, ending }]));
    // An ended pull request's stacks have no plan that is still good, but the last one can be read.
    const plans = new Map(
      runs.toReversed().flatMap(({ stackId, id, ending }) => (ending?.plan ? [[stackId, id]] : [])),
    );
    const stacks = overview.stacks.map((stack): Stack => {
      const planId = overview.state === "open" ? stack.planId : (plans.get(stack.id) ?? null);
      return { ...stack, planId, run: latest.get(stack.id) ?? null };
    });
    return { ...overview, ...known, stacks, runs: runs.slice(0, LISTED_RUNS) };
  },
  render(pull, request) {
    if (pull.state === "unknown") return unread(pull.number, pull.failing, pull.url);
    const { number, title, stacks, edges, runs } = pull;
    return {
      title: `#${number} ${printable(title)}`,
      styles: ["pull"],
      // An ended one can still finish an apply, lose a hold or be reopened.
      refreshSeconds: pull.state === "open" ? 2 : 5,
      body: html`<h1>${printable(title)} <span class="muted">#${number}</span></h1>
        <div class="row"><b role="status">${pull.headline}</b> ${checkBadges(pull)}</div>
        ${pull.failing ? callout("bad", STALE) : ""}
        ${facts({
          Author: pull.author,
          Commit: html`${name(pull.head.slice(0, 7))} onto ${name(pull.baseRef)}`,
          "As of": time(pull.at),
          "Commands and approval": link(pull.url, "On GitHub"),
        })}
        ${pull.blockers.map((blocker) => callout(stacks.length === 0 ? "bad" : "waiting", namedReason(blocker)))}
        ${pull.next === "" ? "" : callout("ready", html`<b>Next:</b> ${prose(pull.next)}`)}
        ${stacks.length === 0 ? "" : [stackGraph(pull), stackList(stacks, edges, request)]}
        ${pull.notes.length === 0 ? "" : [html`<h2>Notes</h2>`, pull.notes.map((note) => callout("quiet", reason(note)))]}
        ${runs.length === 0 ? "" : [html`<h2>Latest runs</h2>`, runTable(request.repository, runs, request.canWrite)]}`,
    };
  },
});
