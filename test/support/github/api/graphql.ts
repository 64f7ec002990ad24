import type { Reply, TokenCall } from "../../../../src/demo/github/api/call.ts";
import { answerQuery, ANSWERS, REVIEW_DECISION, reviewDecisionJson } from "../../../../src/demo/github/api/graphql.ts";
import type { Json } from "../../../../src/demo/github/payloads/accounts.ts";
import type { RepositoryRecord } from "../../../../src/demo/github/records.ts";
import { authorshipJson } from "./authorship.ts";

/** A branch, with the reviews that its classic rule requires [GQL]. */
function refJson(repository: RepositoryRecord, branch: string): Json {
  const classic = repository.protections.get(branch)?.classic;
  const refUpdateRule = classic && {
    requiredApprovingReviewCount: classic.reviews?.approvals ?? null,
    requiresCodeOwnerReviews: classic.reviews?.codeOwners ?? false,
  };
  return { refUpdateRule: refUpdateRule ?? null };
}

const ALL_ANSWERS: typeof ANSWERS = new Map([
  ...ANSWERS,
  [REVIEW_DECISION, (pull) => ({ ...reviewDecisionJson(pull), baseRef: refJson(pull.repository, pull.base) })],
  [
    "headRefOid body userContentEdits(first:100){nodes{diff editor{type:__typename}deletedBy{login}}}" +
      "commits(first:100){nodes{commit{authors(first:10){nodes{email user{login}}}}}}",
    authorshipJson,
  ],
  [
    "repository{defaultBranchRef{refUpdateRule{requiredApprovingReviewCount requiresCodeOwnerReviews}}}",
    ({ repository }) => ({ repository: { defaultBranchRef: refJson(repository, repository.defaultBranch) } }),
  ],
]);

export function answerAnyQuery(call: TokenCall): Reply {
  return answerQuery(call, ALL_ANSWERS);
}
