import type { Blocker } from "../blockers/blocker.ts";
import type { DiscardReason, Shortfall } from "../blockers/wordings/approval.ts";
import type { Plan } from "../plans/entry.ts";
import { hasRole, isAmong, isAuthor, type PullFacts, type Review } from "../pulls/facts.ts";
import type { Stack } from "../stacks/stack.ts";

export interface Tally {
  counted: Review[];
  discarded: { login: string; why: DiscardReason }[];
}

/** Each reviewer's last review. An approval given after the command does not count for it, but an objection does. */
function latestReviews(facts: PullFacts, commandAt: number): Review[] {
  const relevant = facts.reviews.filter((review) => review.verdict !== "approved" || review.submittedAt <= commandAt);
  return [...new Map(relevant.map((review) => [review.login, review])).values()];
}

/** Why the reviewer is not a second person who may approve. Undefined when they are. */
export function whyNotIndependent(facts: PullFacts, { login, byBot }: Review): DiscardReason | undefined {
  if (byBot) return "bot";
  if (login === facts.author) return "author";
  if (facts.bot?.askers === null) return "askers-unread";
  if (isAuthor(facts, login)) return "asker";
  return hasRole(facts, login, "write") ? undefined : "no-write-access";
}

/** GitHub can move an old review onto a new head, so the commit alone does not show that the plan was seen. */
function whyNotOfPlan(facts: PullFacts, stack: Stack, plan: Plan, review: Review): DiscardReason | undefined {
  const { approvers } = stack.rules;
  if (approvers.length > 0 && !isAmong(facts, review.login, approvers)) return "not-an-approver";
  if (review.commit !== facts.head) return "earlier-commit";
  if (plan.approvableSince === null || review.submittedAt <= plan.approvableSince) return "before-plan";
  return undefined;
}

export function approvalsBy(
  facts: PullFacts,
  commandAt: number,
  whyDiscarded: (review: Review) => DiscardReason | undefined,
): Tally {
  const result: Tally = { counted: [], discarded: [] };
  for (const review of latestReviews(facts, commandAt)) {
    if (review.verdict !== "approved") continue;
    const why = whyDiscarded(review);
    if (why === undefined) result.counted.push(review);
    else result.discarded.push({ login: review.login, why });
  }
  return result;
}

/**
 * A person may have asked the bot for the pull request. When GitHub names nobody, that person may be among the
 * approvers, so one approval is discarded.
 */
export function withoutUnknownAsker({ bot }: PullFacts, reviews: Tally): Tally {
  const [first, ...counted] = reviews.counted;
  if (first === undefined || !bot?.unattributed) return reviews;
  return { counted, discarded: [...reviews.discarded, { login: first.login, why: "possible-asker" }] };
}

export function tally(facts: PullFacts, stack: Stack, plan: Plan, commandAt = Infinity): Tally {
  const whyDiscarded = (review: Review): DiscardReason | undefined =>
    whyNotIndependent(facts, review) ?? whyNotOfPlan(facts, stack, plan, review);
  return withoutUnknownAsker(facts, approvalsBy(facts, commandAt, whyDiscarded));
}

export function shortfall({ author }: PullFacts, { counted, discarded }: Tally, needed: number): Shortfall {
  return { needed, given: counted.length, author, discarded };
}

export function enoughApprovals(facts: PullFacts, stack: Stack, plan: Plan, commandAt = Infinity): Blocker[] {
  const reviews = tally(facts, stack, plan, commandAt);
  const { approvals, approvers } = stack.rules;
  if (reviews.counted.length >= approvals) return [];
  return [{ code: "needs-approval", ...shortfall(facts, reviews, approvals), approvers }];
}

export function noChangesRequested(facts: PullFacts, commandAt = Infinity): Blocker[] {
  return latestReviews(facts, commandAt)
    .filter((review) => review.verdict === "changes-requested" && hasRole(facts, review.login, "write"))
    .map(({ login }) => ({ code: "changes-requested", login }));
}
