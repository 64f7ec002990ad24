import { html } from "hono/html";
import { z } from "zod";
import { addedSentence, type ChangedFiles, fileClauses } from "../../../domain/plans/changed-files.ts";
import { pullSubject } from "../../../domain/subjects/subject.ts";
import { plural, printable } from "../../../domain/text/text.ts";
import { ArtifactUnreadable } from "../../../protocol/artifacts/artifacts.ts";
import { DIFF_ACTIONS, DiffAction } from "../../../protocol/artifacts/diff.ts";
import { runPath, type Named } from "../../comments/addresses.ts";
import type { StackOverview } from "../../comments/overview.ts";
import type { RunHistoryEntry } from "../../store/run-history.ts";
import { searchDiff, type Found } from "../diff-search.ts";
import {
  badge,
  callout,
  empty,
  facts,
  link,
  name,
  prose,
  pullLink,
  changeCounts,
  time,
  type Cell,
  type Html,
} from "../markup.ts";
import { ACTION_TONES, diffEntry, gapsIn } from "../parts/diff.ts";
import { STALE } from "../parts/pulls.ts";
import { outcomeBadge } from "../parts/runs.ts";
import { repositoryPage, type RepositoryRequest } from "../route.ts";

const MAX_SEARCH_LENGTH = 200;

const Query = z.object({
  q: z
    .string()
    .transform((text) => text.trim().slice(0, MAX_SEARCH_LENGTH))
    .catch(""),
  action: DiffAction.optional().catch(undefined),
  page: z.coerce.number().int().positive().catch(1),
});
type Query = z.infer<typeof Query>;

const NO_DIFF = "No diff of this plan is stored. Diffs are kept as long as logs. Comment `/plan` to make a new one.";

function address({ q, action, page }: Query): string {
  return `?${new URLSearchParams({ ...(q !== "" && { q }), ...(action && { action }), ...(page > 1 && { page: String(page) }) }).toString()}`;
}

async function readDiff(
  { services, repository }: RepositoryRequest,
  planId: string,
  query: Query,
): Promise<Found | string> {
  try {
    const diff = await services.artifacts.readDiff(repository.id, planId);
    return diff === undefined
      ? NO_DIFF
      : await searchDiff(diff, { ...query, words: query.q.split(/\s+/).filter(Boolean) });
  } catch (error) {
    if (error instanceof ArtifactUnreadable) return error.message;
    throw error;
  }
}

/** What the plan's pull request says of it now. The page's JSON has it as `standing`. */
interface PlanStatus {
  open: boolean;
  failing: boolean;
  current: Pick<StackOverview, "tone" | "status" | "remarks"> | null;
  successor: string | null;
  apply: RunHistoryEntry | null;
}

async function planStatusOf(
  { services: { store }, repository }: RepositoryRequest,
  { id, pull, stackId }: RunHistoryEntry,
): Promise<PlanStatus | null> {
  if (pull === null) return null;
  const subject = pullSubject(repository.id, pull);
  const [overview, runs] = await Promise.all([store.overviews.read(subject), store.runHistory.of(subject)]);
  const stack = overview?.stacks.find((each) => each.id === stackId);
  return {
    open: overview?.state === "open",
    failing: await store.schedule.isFailing(subject),
    current: stack?.planId === id ? { tone: stack.tone, status: stack.status, remarks: stack.remarks } : null,
    successor: stack?.planId === id ? null : (stack?.planId ?? null),
    apply: runs.find(({ planId }) => planId === id) ?? null,
  };
}

function controls({ head }: Found, query: Query): Html {
  const total = Object.values(head.actions).reduce((sum, count) => sum + count, 0);
  const chip = (action: DiffAction | undefined, count: number): Html =>
    html`<a
      class="chip ${action ? ACTION_TONES[action] : "quiet"}"
      href="${address({ ...query, action, page: 1 })}"
      aria-current="${String(action === query.action)}"
      >${action ?? "all"} <b>${count.toLocaleString("en-US")}</b></a
    >`;
  return html`<form class="row" role="search">
      <input
        id="search"
        type="search"
        name="q"
        value="${query.q}"
        maxlength="${MAX_SEARCH_LENGTH}"
        aria-label="Search"
        aria-keyshortcuts="/"
        placeholder="Address, attribute or value"
      />
      ${query.action && html`<input type="hidden" name="action" value="${query.action}" />`}
      <button>Search</button>
      <button type="button" id="fold" hidden>Collapse all</button>
    </form>
    <nav class="row chips" aria-label="Actions">
      ${chip(undefined, total)}
      ${DIFF_ACTIONS.map((action) => head.actions[action] && chip(action, head.actions[action]))}
    </nav>`;
}

function pager({ matches, pages }: Found, query: Query): Html {
  const to = (label: string, page: number): Cell =>
    page < 1 || page > pages || page === query.page ? "" : link(address({ ...query, page }), label);
  const whole = query.q === "" && query.action === undefined;
  return html`<div class="row">
    <span class="muted"
      >${plural(matches, whole ? "change" : "matching change")}${pages > 1 ? `, page ${query.page} of ${pages}` : ""}</span
    >
    ${to("First", 1)} ${to("Previous", query.page - 1)} ${to("Next", query.page + 1)} ${to("Last", pages)}
  </div>`;
}

function diffSection(found: Found, query: Query): Html {
  if (Object.keys(found.head.actions).length === 0) return empty("This plan changes nothing.");
  return html`${gapsIn(found.head)} ${controls(found, query)} ${pager(found, query)} ${found.entries.map(diffEntry)}
  ${found.pages > 1 && found.entries.length > 0 ? pager(found, query) : ""}`;
}

function planFacts(run: RunHistoryEntry, status: PlanStatus | null, repository: Named): Html {
  const [plan, apply, current] = [run.ending?.plan, status?.apply, status?.current];
  const applyLog = apply && link(runPath(repository, apply.id), apply.ending ? "Log" : "Live log");
  return facts({
    Changes: changeCounts(plan?.counts ?? null),
    Status: current ? html`${badge(current.tone, current.status)} ${prose(current.remarks.join("; "))}` : "",
    "Pull request": pullLink(repository, run.pull),
    Plan: html`${name(run.id)} ${link(runPath(repository, run.id), "Log")}`,
    Apply: apply ? html`${outcomeBadge(apply)} ${applyLog}` : "",
    Commit: name(run.commit.slice(0, 7)),
    Made: html`${time(run.ending?.at ?? run.startedAt)}${plan && `, by ${plan.binaryVersion}`}`,
  });
}

function changedFiles(files: ChangedFiles | undefined): Cell {
  const [clauses, added] = [fileClauses(files), addedSentence(files)];
  const list = html`<b>The plan changed files, and its apply uses them as it left them.</b>
    <ul>
      ${clauses.map((clause) => html`<li>${prose(`It ${clause}.`)}</li>`)}
    </ul>`;
  return html`${clauses.length > 0 ? callout("waiting", list) : ""} ${added && html`<p class="muted">${added}</p>`}`;
}

export const planPage = repositoryPage({
  path: "/plans/:id",
  access: "write",
  async load(request) {
    const id = request.context.req.param("id") ?? "";
    if (!/^[0-9a-f]{12}$/.test(id)) return undefined;
    const query = Query.parse(request.context.req.query());
    const [run, diff] = await Promise.all([
      request.services.store.runHistory.find(request.repository.id, id),
      readDiff(request, id, query),
    ]);
    return {
      id,
      run: run ?? null,
      standing: run === undefined ? null : await planStatusOf(request, run),
      query,
      diff: typeof diff === "string" ? null : diff,
      missing: typeof diff === "string" ? diff : null,
    };
  },
  render({ id, run, standing: status, query, diff, missing }, { repository }) {
    const title = run?.stackId ? printable(run.stackId) : `Plan ${id}`;
    const successor = status?.successor ? link(status.successor, "Read the current plan.") : "";
    const outdated = status?.open === true && status.current === null && !status.apply;
    return {
      title,
      styles: ["diff"],
      scripts: ["diff"],
      body: html`<h1>${title}</h1>
        ${status?.failing ? callout("bad", STALE) : ""}
        ${outdated ? callout("waiting", html`<b>The pull request does not show this plan now.</b> ${successor}`) : ""}
        ${run?.ending?.plan?.preview ? callout("waiting", html`<b>This is a preview.</b> It can never be applied.`) : ""}
        ${run && planFacts(run, status, repository)} ${changedFiles(run?.ending?.plan?.files)}
        ${diff === null ? callout("waiting", prose(missing ?? "")) : diffSection(diff, query)}`,
    };
  },
});
