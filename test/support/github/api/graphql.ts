import type { Reply, TokenCall } from "../../../../src/demo/github/api/call.ts";
import { answerQuery, ANSWERS, reviewDecisionJson } from "../../../../src/demo/github/api/graphql.ts";
import { authorshipJson } from "./authorship.ts";

const ALL_ANSWERS: typeof ANSWERS = new Map([
  ...ANSWERS,
  [
    "headRefOid body userContentEdits(first:100){nodes{diff editor{type:__typename}deletedBy{login}}}" +
      "commits(first:100){nodes{commit{authors(first:10){nodes{email user{login}}}}}}",
    authorshipJson,
  ],
  [
    "repository{defaultBranchRef{refUpdateRule{requiredApprovingReviewCount requiresCodeOwnerReviews}}}",
    (pull) => ({
      repository: { defaultBranchRef: reviewDecisionJson({ ...pull, base: pull.repository.defaultBranch }).baseRef },
    }),
  ],
]);

export function answerAnyQuery(call: TokenCall): Reply {
  return answerQuery(call, ALL_ANSWERS);
}
