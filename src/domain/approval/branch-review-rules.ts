import type { Blocker } from "../blockers/blocker.ts";
import type { PullFacts, Review } from "../pulls/facts.ts";
import { approvalsBy, whyNotIndependent, withoutUnknownAsker, type Tally, shortfall } from "./approval-rules.ts";
import type { BranchRules, RequiredReviewers } from "./branch-rules.ts";
import { unreadable } from "./required-check-rules.ts";

/**
 * The reviews that the base branch requires. GitHub's `reviewDecision` can be null under a ruleset, and counts the
 * approvals of bots, so it can only add to what is judged here.
 */

function enoughReviews(facts: PullFacts, { approvals }: BranchRules, reviews: Tally): Blocker[] {
  if (reviews.counted.length >= approvals) return [];
  return [{ code: "review-required", why: "count", ...shortfall(facts, reviews, approvals) }];
}

/** When GitHub does not show who pushed, two approvals of the head are enough: one of the two did not push it. */
function lastPushApproved({ head, lastPush }: PullFacts, counted: readonly Review[]): Blocker[] {
  const ofHead = counted.filter(({ commit, submittedAt }) => commit === head && submittedAt >= (lastPush?.at ?? 0));
  const pusher = lastPush?.by ?? null;
  if (pusher === null ? ofHead.length > 1 : ofHead.some(({ login }) => login !== pusher)) return [];
  return [{ code: "review-required", why: "last-push", pusher }];
}

function reviewedBy(
  { author }: PullFacts,
  { approvedByGitHub }: BranchRules,
  { source, names, file, needed, members }: RequiredReviewers,
  counted: readonly Review[],
): Blocker[] {
  const given = counted.filter(({ login }) => members.includes(login)).length;
  // Nobody can approve their own pull request, so only GitHub can say what a file's sole owner needs.
  if (given >= needed || (approvedByGitHub && names.every((name) => name === author))) return [];
  return [{ code: "review-required", why: source, names, file, needed, given }];
}

/** While the rules have not been read, this passes and `branchRulesRead` blocks. */
export function branchReviews(facts: PullFacts, commandAt = Infinity): Blocker[] {
  const rules = facts.branchRules;
  if (rules === null) return [];
  const reviews = approvalsBy(facts, commandAt, (review) => whyNotIndependent(facts, review));
  const unmet = [
    ...unreadable(rules.unreadable.reviews),
    ...enoughReviews(facts, rules, withoutUnknownAsker(facts, reviews)),
    ...(rules.lastPushApproval ? lastPushApproved(facts, reviews.counted) : []),
    ...rules.reviewers.flatMap((each) => reviewedBy(facts, rules, each, reviews.counted)),
  ];
  return unmet.length > 0 || !facts.reviewRequired ? unmet : [{ code: "review-required", why: "github" }];
}
