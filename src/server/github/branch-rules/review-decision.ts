import { z } from "zod";
import { DOUBT_MS } from "../../../domain/github-lag/announcements.ts";
import type { PullFacts, Review } from "../../../domain/pulls/facts.ts";
import { Sha } from "../../../domain/stacks/stack.ts";
import { GitHubTime } from "../client/api.ts";
import type { RepositoryApi } from "../client/app.ts";
import { GitHubLagging } from "../client/failures.ts";

/** `refUpdateRule` is the part of a classic rule that needs no `administration: read` [GQL Ref.refUpdateRule]. */
const REVIEW_DECISION_QUERY = `query ($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewDecision
      updatedAt
      headRefOid
      approvals: reviews(states: [APPROVED]) { totalCount }
      objections: reviews(states: [CHANGES_REQUESTED]) { totalCount }
      baseRef { refUpdateRule { requiredApprovingReviewCount requiresCodeOwnerReviews } }
    }
  }
}`;

const Count = z.object({ totalCount: z.int() }).nullable();
const ClassicRule = z.object({
  requiredApprovingReviewCount: z.int().nullable(),
  requiresCodeOwnerReviews: z.boolean(),
});

const Answer = z
  .object({
    repository: z.object({
      pullRequest: z.object({
        reviewDecision: z.string().nullable(),
        updatedAt: GitHubTime,
        headRefOid: Sha,
        approvals: Count,
        objections: Count,
        baseRef: z.object({ refUpdateRule: ClassicRule.nullable() }).nullable(),
      }),
    }),
  })
  .transform(({ repository }) => repository.pullRequest);

export interface ReviewDecision {
  /** Null both where no review is required and under rulesets that require some [R runatlantis/atlantis#6373]. */
  verdict: string | null;
  classic: { approvals: number; codeOwners: boolean };
  /** The older of GraphQL's and REST's. */
  updatedAt: number;
}

/**
 * REST and GraphQL lag separately, so this throws `GitHubLagging` while they show different heads or reviews. After
 * `DOUBT_MS` a difference is no longer lag: GitHub hides a blocked person's review from one of the two, for example.
 */
export async function readReviewDecision(
  { api, repository: { owner, name } }: RepositoryApi,
  pull: Pick<PullFacts, "number" | "head" | "updatedAt" | "reviews" | "ghostVerdicts">,
): Promise<ReviewDecision> {
  const answer = await api.query(REVIEW_DECISION_QUERY, { owner, name, number: pull.number }, Answer);
  const verdicts = [...pull.reviews.map(({ verdict }) => verdict), ...(pull.ghostVerdicts ?? [])];
  const listed = (verdict: Review["verdict"]): number => verdicts.filter((each) => each === verdict).length;
  const sameHead = answer.headRefOid === pull.head;
  const sameReviews =
    (answer.approvals?.totalCount ?? 0) === listed("approved") &&
    (answer.objections?.totalCount ?? 0) === listed("changes-requested");
  const isRecent = Date.now() - Math.max(answer.updatedAt, pull.updatedAt) < DOUBT_MS;
  if (isRecent && !(sameHead && sameReviews)) throw new GitHubLagging();
  const rule = answer.baseRef?.refUpdateRule;
  return {
    verdict: answer.reviewDecision,
    classic: {
      approvals: rule?.requiredApprovingReviewCount ?? 0,
      codeOwners: rule?.requiresCodeOwnerReviews === true,
    },
    updatedAt: sameHead ? Math.min(answer.updatedAt, pull.updatedAt) : pull.updatedAt,
  };
}
