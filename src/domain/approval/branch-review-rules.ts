import { fromProblems, type Blocker } from "../blockers/blocker.ts";
import type { BranchRules, RequiredReviewers } from "./branch-rules.ts";
import type { PullFacts, Review } from "../pulls/facts.ts";
import { code, plural, shorten, some } from "../text/text.ts";
import { approvalsBy, reasonsOf, whyNotIndependent, withoutUnknownAsker, type Tally } from "./approval-rules.ts";

/**
 * The reviews that the base branch requires. GitHub's `reviewDecision` can be null under a ruleset, and counts the
 * approvals of bots, so it can only add to what is judged here.
 */

function required(summary: string, remedy: string): Blocker[] {
  return [{ code: "review-required", summary, remedy }];
}

function enoughReviews({ approvals }: BranchRules, reviews: Tally): Blocker[] {
  if (reviews.counted.length >= approvals) return [];
  return required(
    `The base branch requires ${plural(approvals, "approval")}, and has ${reviews.counted.length}.${reasonsOf(reviews)}`,
    "Ask someone else with write access to approve the pull request.",
  );
}

/** Of two people who approved the head, one did not push it. */
function lastPushApproved({ head, lastPush }: PullFacts, counted: readonly Review[]): Blocker[] {
  const ofHead = counted.filter(({ commit, submittedAt }) => commit === head && submittedAt >= (lastPush?.at ?? 0));
  const pusher = lastPush?.by ?? null;
  if (pusher === null ? ofHead.length > 1 : ofHead.some(({ login }) => login !== pusher)) return [];
  const rule = "The base branch requires that someone else approves the last push";
  return pusher === null
    ? required(`${rule}, and GitHub does not show who made it.`, "Have two people approve this commit.")
    : required(`${rule}, which ${code(pusher)} made.`, "Ask someone else with write access to approve this commit.");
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
  const path = code(shorten(file, 200));
  if (source === "ruleset") {
    const summary = `A ruleset requires ${plural(needed, "approval")} from ${some(names)} for ${path}, and has ${given}.`;
    return required(summary, "Ask a member of that team to approve the pull request.");
  }
  return required(
    `The base branch requires the approval of a code owner of ${path}: ${some(names)}.`,
    names.some((name) => name.includes("@"))
      ? "Ask one of them. GitHub does not tell an App whose email address that is, so name that owner by login in CODEOWNERS."
      : "Ask one of them to approve the pull request. If none of them can, correct CODEOWNERS on the base branch.",
  );
}

/** Rules that were not read are left to `branchRulesRead`. */
export function branchReviews(facts: PullFacts, commandAt = Infinity): Blocker[] {
  const rules = facts.branchRules;
  if (rules === null) return [];
  const reviews = approvalsBy(facts, commandAt, (review) => whyNotIndependent(facts, review));
  const unmet = [
    ...fromProblems("rules-unreadable", rules.unreadable.reviews),
    ...enoughReviews(rules, withoutUnknownAsker(facts, reviews)),
    ...(rules.lastPushApproval ? lastPushApproved(facts, reviews.counted) : []),
    ...rules.reviewers.flatMap((each) => reviewedBy(facts, rules, each, reviews.counted)),
  ];
  if (unmet.length > 0 || !facts.reviewRequired) return unmet;
  return required(
    "The base branch's own rules still require a review.",
    "Get the reviews that GitHub lists in the merge box, such as a code owner's.",
  );
}
