import type { Blocker } from "../blockers/blocker.ts";
import { hasRole, isAmong, isAuthor, type PullFacts, type Review } from "../pulls/facts.ts";
import type { Stack } from "../stacks/stack.ts";
import { code, plural } from "../text/text.ts";
import type { Plan } from "../plans/entry.ts";

export interface Tally {
  counted: Review[];
  discarded: { login: string; why: string }[];
}

/** An approval given after a command does nothing for it, however late the command is handled. An objection does. */
function latestReviews(facts: PullFacts, commandAt: number): Review[] {
  const heeded = facts.reviews.filter((review) => review.verdict !== "approved" || review.submittedAt <= commandAt);
  return [...new Map(heeded.map((review) => [review.login, review])).values()];
}

/** Why a review is not that of a second person who may approve. */
export function whyNotIndependent(facts: PullFacts, { login, byBot }: Review): string | undefined {
  if (byBot) return "is a bot";
  if (login === facts.author) return "is the author";
  if (facts.bot?.askers === null) return "may have asked for this pull request, and GitHub has not shown who did";
  if (isAuthor(facts, login)) return `had ${code(facts.author)} work on this pull request, and so is its author`;
  return hasRole(facts, login, "write") ? undefined : "has no write access";
}

/** GitHub can move an old review onto a new head, so the commit alone does not show that the plan was seen. */
function whyNotOfPlan(facts: PullFacts, stack: Stack, plan: Plan, review: Review): string | undefined {
  const { approvers } = stack.rules;
  if (approvers.length > 0 && !isAmong(facts, review.login, approvers)) return "is not among the `approvers`";
  if (review.commit !== facts.head) return "approved an earlier commit";
  if (plan.approvableSince === null || review.submittedAt <= plan.approvableSince) {
    return "approved before this plan was published";
  }
  return undefined;
}

export function approvalsBy(
  facts: PullFacts,
  commandAt: number,
  whyDiscarded: (review: Review) => string | undefined,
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

/** Someone may have asked the bot. Where GitHub names nobody, it may be any one of the approvers. */
export function withoutUnknownAsker({ bot, author }: PullFacts, reviews: Tally): Tally {
  const [first, ...counted] = reviews.counted;
  if (first === undefined || !bot?.unattributed) return reviews;
  const why = `may be whoever asked ${code(author)} for this pull request, as GitHub names nobody. If nobody asks that bot, an operator can list it under \`scheduled_bots\``;
  return { counted, discarded: [...reviews.discarded, { login: first.login, why }] };
}

export function tally(facts: PullFacts, stack: Stack, plan: Plan, commandAt = Infinity): Tally {
  const whyDiscarded = (review: Review): string | undefined =>
    whyNotIndependent(facts, review) ?? whyNotOfPlan(facts, stack, plan, review);
  return withoutUnknownAsker(facts, approvalsBy(facts, commandAt, whyDiscarded));
}

export function reasonsOf({ discarded }: Tally): string {
  return discarded
    .slice(0, 10)
    .map(({ login, why }) => ` ${code(login)} ${why}.`)
    .join("");
}

export function enoughApprovals(facts: PullFacts, stack: Stack, plan: Plan, commandAt = Infinity): Blocker[] {
  const reviews = tally(facts, stack, plan, commandAt);
  const { counted } = reviews;
  const { approvals, approvers } = stack.rules;
  if (counted.length >= approvals) return [];
  const who = approvers.length > 0 ? approvers.map(code).join(" or ") : "someone with write access";
  return [
    {
      code: "needs-approval",
      summary: `The plan has ${counted.length} of ${plural(approvals, "approval")} needed.${reasonsOf(reviews)}`,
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
