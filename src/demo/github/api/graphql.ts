import { z } from "zod";
import { timestamp } from "../clock.ts";
import { covers } from "../credentials.ts";
import type { Json } from "../payloads/accounts.ts";
import type { PullRecord } from "../records.ts";
import { parsing, type Reply, type TokenCall } from "./call.ts";

const request = z.object({
  query: z.string(),
  variables: z.object({ owner: z.string(), name: z.string(), number: z.int() }),
});

const DECLARATIONS = "$name:String! $number:Int! $owner:String!";
const OF_PULL = /^\{repository\(owner:\$owner name:\$name\)\{pullRequest\(number:\$number\)\{(.*)\}\}\}$/;

export const REVIEW_DECISION =
  "reviewDecision updatedAt headRefOid approvals:reviews(states:[APPROVED]){totalCount}" +
  "objections:reviews(states:[CHANGES_REQUESTED]){totalCount}" +
  "baseRef{refUpdateRule{requiredApprovingReviewCount requiresCodeOwnerReviews}}";

/** No rule of the demo requires a review [GQL]. */
export function reviewDecisionJson(pull: PullRecord): Json {
  const count = (state: string): Json => ({ totalCount: pull.reviews.filter((each) => each.state === state).length });
  const classic = pull.repository.protections.get(pull.base)?.classic;
  const refUpdateRule = classic ? { requiredApprovingReviewCount: null, requiresCodeOwnerReviews: false } : null;
  return {
    reviewDecision: pull.reviewDecision,
    updatedAt: timestamp(pull.updatedAt),
    headRefOid: pull.head.sha,
    approvals: count("APPROVED"),
    objections: count("CHANGES_REQUESTED"),
    baseRef: { refUpdateRule },
  };
}

/** By what they select of a pull request. */
export const ANSWERS = new Map<string | undefined, (pull: PullRecord) => Json>([
  [
    "reviewDecision mergeCommit{oid}",
    ({ reviewDecision, mergeCommit }) => ({
      reviewDecision,
      mergeCommit: mergeCommit ? { oid: mergeCommit.sha } : null,
    }),
  ],
  [REVIEW_DECISION, reviewDecisionJson],
]);

/** Answers a few queries [GQL]. What goes wrong inside a query comes back with status 200 [unverified]. */
export function answerQuery({ site, token, body }: TokenCall, answers = ANSWERS): Reply {
  return parsing(request, body, ({ query, variables }) => {
    const answer = answers.get(selectionOf(query));
    if (!answer) {
      const message = `the only queries known select one of these of a pull request: ${[...answers.keys()].join("; ")}`;
      return { status: 200, body: { errors: [{ message }] }, violation: message };
    }
    const repository = site.repository(variables.owner, variables.name);
    if (!repository || !covers(token, repository)) {
      const violation = repository && "the token is for other repositories";
      return { ...unresolved({ repository: null }, "Repository"), violation };
    }
    const pull = repository.pulls.find(({ number }) => number === variables.number);
    if (!pull) return unresolved({ repository: { pullRequest: null } }, "PullRequest");
    return { status: 200, body: { data: { repository: { pullRequest: answer(pull) } } } };
  });
}

/** White space, commas, the operation's name and the order of its variables are free. */
function selectionOf(query: string): string | undefined {
  const compact = query
    .replace(/[\s,]+/g, " ")
    .replace(/ ?([(){}:]) ?/g, "$1")
    .trim();
  const [, declarations = "", selection = ""] = /^query(?: \w+)?\(([^)]*)\)(.*)$/.exec(compact) ?? [];
  return declarations.split(" ").toSorted().join(" ") === DECLARATIONS ? OF_PULL.exec(selection)?.[1] : undefined;
}

function unresolved(data: unknown, type: string): Reply {
  const errors = [{ type: "NOT_FOUND", message: `Could not resolve to a ${type}.` }];
  return { status: 200, body: { data, errors } };
}
