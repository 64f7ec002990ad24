import type { Blocker } from "../blocker.ts";
import type { Plan } from "../docket.ts";
import { hasRole, isAmong, type PullFacts, type Review } from "../facts.ts";
import type { Stack } from "../stack.ts";
import { code, plural } from "../text.ts";

export interface Tally {
  counted: Review[];
  discarded: { login: string; why: string }[];
}

/** An approval given after a command does nothing for it, however late the command is handled. An objection does. */
function latestReviews(facts: PullFacts, commandAt: number): Review[] {
  const heeded = facts.reviews.filter((review) => review.verdict !== "approved" || review.submittedAt <= commandAt);
  return [...new Map(heeded.map((review) => [review.login, review])).values()];
}

/** GitHub can move an old review onto a new head, so the commit alone does not show that the plan was seen. */
function whyDiscarded(facts: PullFacts, stack: Stack, plan: Plan, review: Review): string | undefined {
  const { approvers } = stack.rules;
  if (review.login === facts.author) return "is the author";
  if (!hasRole(facts, review.login, "write")) return "has no write access";
  if (approvers.length > 0 && !isAmong(facts, review.login, approvers)) return "is not among the `approvers`";
  if (review.commit !== facts.head) return "approved an earlier commit";
  if (plan.approvableSince === null || review.submittedAt <= plan.approvableSince) {
    return "approved before this plan was published";
  }
  return undefined;
}

export function tally(facts: PullFacts, stack: Stack, plan: Plan, commandAt = Infinity): Tally {
  const result: Tally = { counted: [], discarded: [] };
  for (const review of latestReviews(facts, commandAt)) {
    if (review.verdict !== "approved") continue;
    const why = whyDiscarded(facts, stack, plan, review);
    if (why === undefined) result.counted.push(review);
    else result.discarded.push({ login: review.login, why });
  }
  return result;
}

export function enoughApprovals(facts: PullFacts, stack: Stack, plan: Plan, commandAt = Infinity): Blocker[] {
  const { counted, discarded } = tally(facts, stack, plan, commandAt);
  const { approvals, approvers } = stack.rules;
  if (counted.length >= approvals) return [];
  const reasons = discarded.slice(0, 10).map(({ login, why }) => ` ${code(login)} ${why}.`);
  const who = approvers.length > 0 ? approvers.map(code).join(" or ") : "someone with write access";
  return [
    {
      code: "needs-approval",
      summary: `The plan has ${counted.length} of ${plural(approvals, "approval")} needed.${reasons.join("")}`,
      remedy: `Ask ${who} to read the plan and approve the pull request, then comment \`/apply\`.`,
    },
  ];
}

export function noChangesRequested(facts: PullFacts, commandAt = Infinity): Blocker[] {
  return latestReviews(facts, commandAt)
    .filter((review) => review.verdict === "changes-requested" && hasRole(facts, review.login, "write"))
    .map(({ login }) => ({
      code: "changes-requested",
      summary: `${code(login)} has requested changes.`,
      remedy: "Ask them to approve, or have their review dismissed.",
    }));
}

export function branchReviews(facts: PullFacts): Blocker[] {
  if (!facts.reviewRequired) return [];
  return [
    {
      code: "review-required",
      summary: "The base branch's own rules still require a review.",
      remedy: "Get the reviews that GitHub lists in the merge box, such as a code owner's.",
    },
  ];
}
