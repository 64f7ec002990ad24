import { z } from "zod";
import { DOUBT_MS } from "../../../domain/github-lag/announcements.ts";
import type { PullFacts, Review } from "../../../domain/pulls/facts.ts";
import { mayNeedRules, type Lookups } from "../../../domain/pulls/lookups.ts";
import { Sha } from "../../../domain/stacks/stack.ts";
import { readBranchRules, type RuleFacts, type ReusableReads } from "../branch-rules/branch-rules.ts";
import { readReviewDecision, type ReviewDecision } from "../branch-rules/review-decision.ts";
import { GitHubTime, Login } from "../client/api.ts";
import type { RepositoryApi } from "../client/app.ts";
import { GitHubLagging } from "../client/failures.ts";
import { readBot } from "./bot-requesters.ts";
import { requiredTip } from "./branches.ts";
import { readLastPush } from "./last-push.ts";
import { readPeople } from "./people.ts";

const Author = z.object({ login: Login, type: z.string().optional() }).nullable();

const Pull = z
  .object({
    number: z.int(),
    state: z.enum(["open", "closed"]),
    title: z.string(),
    draft: z.boolean().optional(),
    user: Author,
    updated_at: GitHubTime,
    merged_at: GitHubTime.nullable(),
    head: z.object({ sha: Sha, ref: z.string(), repo: z.object({ id: z.int() }).nullable() }),
    base: z.object({
      sha: Sha,
      ref: z.string(),
      repo: z.object({ id: z.int(), default_branch: z.string(), private: z.boolean() }),
    }),
  })
  .transform(({ number, title, state, draft, user, updated_at, merged_at, head, base }) => ({
    number,
    title,
    state: merged_at === null ? state : ("merged" as const),
    author: user?.login ?? "ghost",
    byBot: user?.type === "Bot",
    isPublic: !base.repo.private,
    draft: draft === true,
    // A deleted fork has no repository at all.
    fork: head.repo?.id !== base.repo.id,
    head: head.sha,
    headRef: head.ref,
    baseRef: base.ref,
    /** It lags behind the base branch's tip. */
    basedOn: base.sha,
    defaultBranch: base.repo.default_branch,
    updatedAt: updated_at,
    mergedAt: merged_at,
  }));
export type Pull = z.infer<typeof Pull>;

const Pulls = z.array(Pull);

const VERDICTS = new Map<string, Review["verdict"]>([
  ["APPROVED", "approved"],
  ["CHANGES_REQUESTED", "changes-requested"],
  ["DISMISSED", "dismissed"],
]);

const ListedReview = z.object({
  id: z.number(),
  user: Author,
  state: z.string(),
  commit_id: z.string().nullable(),
  submitted_at: GitHubTime.nullish(),
});
type ListedReview = z.infer<typeof ListedReview>;

/** A review is listed where it was begun, which may be long before it was submitted. */
function verdictsOf(listed: readonly ListedReview[]): Review[] {
  return listed
    .flatMap(({ id, user, state, commit_id, submitted_at }): Review[] => {
      const verdict = VERDICTS.get(state);
      if (verdict === undefined || user === null || typeof submitted_at !== "number") return [];
      const review = { id, login: user.login, verdict, commit: commit_id, submittedAt: submitted_at };
      return [user.type === "Bot" ? { ...review, byBot: true } : review];
    })
    .toSorted((first, second) => first.submittedAt - second.submittedAt);
}

const MERGE_QUERY = `query ($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewDecision mergeCommit { oid } } }
}`;

const MergeCommit = z
  .object({ repository: z.object({ pullRequest: z.object({ mergeCommit: z.object({ oid: Sha }).nullable() }) }) })
  .transform(({ repository }) => repository.pullRequest.mergeCommit?.oid);

export function readPull({ api }: RepositoryApi, number: number): Promise<Pull> {
  return api.call("GET /repos/{owner}/{repo}/pulls/{pull_number}", { pull_number: number }, Pull);
}

export function openPulls({ api }: RepositoryApi): Promise<Pull[]> {
  return api.list("GET /repos/{owner}/{repo}/pulls", { state: "open" }, Pulls);
}

/** One page, of those that changed last. */
export function recentPulls({ api }: RepositoryApi): Promise<Pull[]> {
  const parameters = { state: "open", sort: "updated", direction: "desc", per_page: 30 };
  return api.call("GET /repos/{owner}/{repo}/pulls", parameters, Pulls);
}

function listReviews({ api }: RepositoryApi, number: number): Promise<ListedReview[]> {
  const route = "GET /repos/{owner}/{repo}/pulls/{pull_number}/reviews";
  return api.list(route, { pull_number: number }, z.array(ListedReview));
}

async function readMerge(github: RepositoryApi, { number, mergedAt, baseRef }: Pull): Promise<PullFacts["merge"]> {
  if (mergedAt === null) return null;
  const { owner, name } = github.repository;
  const commit = await github.api.query(MERGE_QUERY, { owner, name, number }, MergeCommit);
  if (commit === undefined && Date.now() - mergedAt < DOUBT_MS) throw new GitHubLagging();
  return { commit: commit ?? (await requiredTip(github, baseRef)), at: mergedAt };
}

/** Adds what the base branch requires, and whether the pull request meets it. */
export async function withBranchRules<Facts extends RuleFacts>(
  github: RepositoryApi,
  facts: Facts,
  decision: ReviewDecision,
  checks: Lookups["checks"],
  reusable: ReusableReads = {},
): Promise<Facts & Pick<PullFacts, "branchRules" | "reviewRequired">> {
  const branchRules = await readBranchRules(github, facts, decision, checks, reusable);
  return {
    ...facts,
    updatedAt: decision.updatedAt,
    branchRules,
    reviewRequired: decision.verdict === "REVIEW_REQUIRED" || decision.verdict === "CHANGES_REQUESTED",
    lastPush: facts.lastPush ?? (branchRules.lastPushApproval ? await readLastPush(github, facts) : null),
  };
}

/** Reads only what `asked` says can matter. A fact that was not read blocks an apply. */
export async function readFacts(github: RepositoryApi, number: number, asked: Lookups): Promise<PullFacts> {
  const pull = await readPull(github, number);
  const { basedOn, mergedAt: _, byBot: __, isPublic, ...plain } = pull;
  const isOpen = pull.state === "open";
  const listed = isOpen && asked.reviews ? await listReviews(github, number) : [];
  const reviews = verdictsOf(listed);
  const isApproved = reviews.some(({ verdict }) => verdict === "approved");
  const bot = await readBot(github, pull, isOpen && (isApproved || asked.logins.length > 0));
  const logins = [...asked.logins, ...reviews.map(({ login }) => login)];
  const withoutRules = {
    ...plain,
    bot,
    reviews,
    ghostVerdicts: listed.flatMap(({ user, state }) => (user === null && VERDICTS.get(state)) || []),
    people: await readPeople(github, logins, asked.teams, isPublic),
    branchRules: null,
    reviewRequired: false,
    lastPush: isOpen && asked.planAsked && bot?.autoplan === false ? await readLastPush(github, pull) : null,
  };
  const merge = await readMerge(github, pull);
  const ruleBase = mayNeedRules(withoutRules, asked) ? await requiredTip(github, pull.baseRef) : undefined;
  const facts =
    ruleBase === undefined
      ? withoutRules
      : await withBranchRules(
          github,
          { ...withoutRules, base: ruleBase },
          await readReviewDecision(github, withoutRules),
          asked.checks,
        );
  // The tips are read last, to leave a merge the least time to slip in before an apply starts.
  const defaultTip = await requiredTip(github, pull.defaultBranch);
  const baseTip = async (): Promise<string> =>
    pull.baseRef === pull.defaultBranch ? defaultTip : requiredTip(github, pull.baseRef);
  const base = isOpen ? await baseTip() : basedOn;
  // CODEOWNERS must be that of the tip which the caller goes on to confirm.
  if (ruleBase !== undefined && ruleBase !== base) throw new GitHubLagging();
  return { ...facts, base, defaultTip, merge, limits: github.admission.limits };
}
