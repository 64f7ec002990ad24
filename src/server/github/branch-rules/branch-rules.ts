import { isDeepStrictEqual } from "node:util";
import { isOwnCheck, type BranchRules, type RequiredCheck } from "../../../domain/approval/branch-rules.ts";
import { hashOf } from "../../../domain/collections/hash.ts";
import type { PullFacts } from "../../../domain/pulls/facts.ts";
import type { Lookups } from "../../../domain/pulls/lookups.ts";
import type { Problem } from "../../../domain/text/problem.ts";
import { AsyncCache } from "../../async-cache.ts";
import type { RepositoryApi } from "../client/app.ts";
import { refusalProblem, unlessRefused } from "../client/refusals.ts";
import { readRuns, readStatuses } from "./other-checks.ts";
import { readCodeOwners, type CodeOwners } from "./owned-files.ts";
import { readClassicRule, readRulesets, type Requirement, type Rulesets } from "./protection.ts";
import { readRequiredReviewers } from "./required-reviewers.ts";
import type { ReviewDecision } from "./review-decision.ts";

const SHARED_READS = { max: 50, keepMs: 30_000 };

/** The facts of a pull request that reading its branch rules needs. */
export type RuleFacts = Omit<PullFacts, "defaultTip" | "merge" | "limits">;

/** A part that GitHub refused to show is empty, and `unreadable` says why. */
interface Protection {
  rulesets: Rulesets | undefined;
  classic: Requirement[];
  unreadable: Omit<BranchRules["unreadable"], "statuses">;
}

function distinct(requirements: readonly Requirement[]): RequiredCheck[] {
  const checks = requirements
    .filter(({ name }) => !isOwnCheck(name))
    .map(({ name, source }) => ({ name, appId: typeof source === "number" ? source : null }));
  return [...new Map(checks.map((check) => [`${check.appId} ${check.name}`, check])).values()];
}

/** What a branch asks of every pull request. */
async function readProtection(github: RepositoryApi, branch: string): Promise<Protection> {
  const [reviews, checks]: [Problem[], Problem[]] = [[], []];
  const request = readRulesets(github, branch);
  const rulesets = await unlessRefused(request, "the base branch's rulesets", "metadata: read", reviews);
  const [what, permission] = ["the base branch's protection", "contents: read"];
  const rule = await unlessRefused(readClassicRule(github, branch), what, permission, checks);
  if (rule?.kind === "no-branch") throw new Error(`GitHub shows no branch ${branch}.`);
  if (rule?.kind === "refused") checks.push(refusalProblem(what, permission, rule.reason));
  return { rulesets, classic: rule?.kind === "shown" ? rule.checks : [], unreadable: { reviews, checks } };
}

/** After a merge, the pull requests that are planned again share these reads. An apply never uses them. */
export class SharedRules {
  readonly protections = new AsyncCache<Protection>(SHARED_READS);
  readonly codeOwners = new AsyncCache<CodeOwners>(SHARED_READS);
}

/** What may take the place of a read, where the answer only goes into a comment. */
export interface ReusableReads {
  shared?: SharedRules;
  /** What was read for this head before. Each part is used if what it was read for is the same. */
  earlier?: BranchRules | undefined;
}

async function readResults(
  github: RepositoryApi,
  head: string,
  names: readonly string[],
  ofBranch: readonly RequiredCheck[],
  unreadable: BranchRules["unreadable"],
): Promise<BranchRules["results"]> {
  if (names.length === 0) return [];
  const request = readStatuses(github, head, names, ofBranch);
  const statuses = await unlessRefused(request, "commit statuses", "statuses: read", unreadable.statuses);
  const runs = await unlessRefused(readRuns(github, head, names), "check runs", "checks: read", unreadable.checks);
  return [...(statuses ?? []), ...(runs ?? [])];
}

/** Costs two requests where the branch requires no other check and no reviewer by name. */
export async function readBranchRules(
  github: RepositoryApi,
  pull: RuleFacts,
  { verdict, classic }: ReviewDecision,
  asked: Lookups["checks"],
  { shared = new SharedRules(), earlier }: ReusableReads,
): Promise<BranchRules> {
  const { id } = github.repository;
  const protection = await shared.protections.get(`${id} ${pull.baseRef}`, () => readProtection(github, pull.baseRef));
  const { rulesets, classic: ofClassic } = protection;
  const unreadable: BranchRules["unreadable"] = { ...structuredClone(protection.unreadable), statuses: [] };

  const approving = pull.reviews.filter((review) => review.verdict === "approved");
  // GitHub's verdict covers a classic rule's code owners, unless it may rest on an approval that counts for nothing here.
  const trusted = verdict === "APPROVED" && pull.bot === null && !approving.some(({ byBot }) => byBot);
  const readOwners = (): Promise<CodeOwners> =>
    shared.codeOwners.get(`${id} ${pull.base}`, () => readCodeOwners(github, pull.base));
  const owners =
    rulesets?.codeOwners === true || (classic.codeOwners && !trusted)
      ? await unlessRefused(readOwners(), "CODEOWNERS", "contents: read", unreadable.reviews)
      : undefined;
  unreadable.reviews.push(...(owners?.problems ?? []));
  const byFile = { codeOwners: owners?.text ?? "", teams: rulesets?.teams ?? [] };
  const approvers = [...new Set(approving.filter(({ byBot }) => !byBot).map(({ login }) => login))];
  const reviewersFrom = hashOf([byFile, approvers]);
  const reviewers =
    earlier?.reviewersFrom === reviewersFrom
      ? earlier.reviewers
      : await readRequiredReviewers(github, pull, byFile, approvers, unreadable.reviews);

  const checks = distinct([...ofClassic, ...(rulesets?.checks ?? [])]);
  const checked = [...new Set([...asked.named, ...(asked.ofBranch ? checks.map(({ name }) => name) : [])])];
  const isSame = earlier !== undefined && isDeepStrictEqual([earlier.checks, earlier.checked], [checks, checked]);
  if (isSame) unreadable.statuses = earlier.unreadable.statuses;
  const results = isSame ? earlier.results : await readResults(github, pull.head, checked, checks, unreadable);
  return {
    approvedByGitHub: verdict === "APPROVED",
    approvals: Math.max(classic.approvals, rulesets?.approvals ?? 0),
    lastPushApproval: rulesets?.lastPushApproval === true,
    reviewers,
    reviewersFrom,
    checks,
    workflows: rulesets?.workflows ?? [],
    checked,
    results,
    unreadable,
  };
}
