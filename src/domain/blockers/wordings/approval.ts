import { code, plural, shorten, some } from "../../text/text.ts";
import { wording, type Words } from "../wording.ts";

export const NEEDS_APPROVAL = "⏳ Needs approval";

/** Why an approval does not count, after the approver's login. `author` is the pull request's. */
const DISCARD_REASONS = {
  bot: () => "is a bot",
  author: () => "is the author",
  "askers-unread": () => "may have asked for this pull request, and GitHub has not shown who did",
  asker: (author: string) => `had ${code(author)} work on this pull request, and so is its author`,
  "possible-asker": (author: string) =>
    `may be whoever asked ${code(author)} for this pull request, as GitHub names nobody. If nobody asks that bot, an operator can list it under \`scheduled_bots\``,
  "no-write-access": () => "has no write access",
  "not-an-approver": () => "is not among the `approvers`",
  "earlier-commit": () => "approved an earlier commit",
  "before-plan": () => "approved before this plan was published",
};
export type DiscardReason = keyof typeof DISCARD_REASONS;

export interface Shortfall {
  needed: number;
  given: number;
  author: string;
  discarded: { login: string; why: DiscardReason }[];
}

function whyDiscarded({ author, discarded }: Shortfall): string {
  return discarded
    .slice(0, 10)
    .map(({ login, why }) => ` ${code(login)} ${DISCARD_REASONS[why](author)}.`)
    .join("");
}

type RequiredReview =
  | ({ why: "count" } & Shortfall)
  | { why: "last-push"; pusher: string | null }
  | { why: "ruleset" | "code-owners"; names: string[]; file: string; needed: number; given: number }
  /** GitHub says that a review is missing, and Planlock finds no rule that is unmet. */
  | { why: "github" };

function requiredReview(data: RequiredReview): Words {
  switch (data.why) {
    case "count":
      return {
        summary: `The base branch requires ${plural(data.needed, "approval")}, and has ${data.given}.${whyDiscarded(data)}`,
        remedy: "Ask someone else with write access to approve the pull request.",
      };
    case "last-push":
      return {
        summary: `The base branch requires that someone else approves the last push, ${data.pusher === null ? "and GitHub does not show who made it" : `which ${code(data.pusher)} made`}.`,
        remedy:
          data.pusher === null
            ? "Have two people approve this commit."
            : "Ask someone else with write access to approve this commit.",
      };
    case "ruleset":
      return {
        summary: `A ruleset requires ${plural(data.needed, "approval")} from ${some(data.names)} for ${code(shorten(data.file, 200))}, and has ${data.given}.`,
        remedy: "Ask a member of that team to approve the pull request.",
      };
    case "code-owners":
      return {
        summary: `The base branch requires the approval of a code owner of ${code(shorten(data.file, 200))}: ${some(data.names)}.`,
        remedy: data.names.some((name) => name.includes("@"))
          ? "Ask one of them. GitHub does not tell an App whose email address that is, so name that owner by login in CODEOWNERS."
          : "Ask one of them to approve the pull request. If none of them can, correct CODEOWNERS on the base branch.",
      };
    case "github":
      return {
        summary: "The base branch's own rules still require a review.",
        remedy: "Get the reviews that GitHub lists in the merge box, such as a code owner's.",
      };
  }
}

export const APPROVAL = {
  "needs-approval": wording(NEEDS_APPROVAL, (data: Shortfall & { approvers: string[] }) => ({
    summary: `The plan has ${data.given} of ${plural(data.needed, "approval")} needed.${whyDiscarded(data)}`,
    remedy: `Ask ${data.approvers.map(code).join(" or ") || "someone with write access"} to read the plan and approve the pull request, then comment \`/apply\`.`,
  })),
  "changes-requested": wording(NEEDS_APPROVAL, ({ login }: { login: string }) => ({
    summary: `${code(login)} has requested changes.`,
    remedy: "Ask them to approve, or have their review dismissed.",
  })),
  "review-required": wording(NEEDS_APPROVAL, requiredReview),
};
