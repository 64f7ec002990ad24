import type { Problem } from "../../text/problem.ts";
import { code, shorten, some } from "../../text/text.ts";
import { locate, wording, type Words } from "../wording.ts";

const WAITING = "⏳ Waiting for required checks";

function named(check: string): string {
  return `The required check ${code(shorten(check, 200))}`;
}

/** `problem` is what GitHub refused to show. */
type Unreadable =
  | { why: "rules"; problem: Problem }
  | { why: "statuses"; check: string; problem: Problem }
  | { why: "workflows"; workflows: string[] };

function unreadable(data: Unreadable): Words {
  switch (data.why) {
    case "rules":
      return { summary: locate(data.problem), remedy: data.problem.remedy };
    case "statuses":
      return {
        summary: `${named(data.check)} has no check run yet, and may be a commit status. ${data.problem.summary}`,
        remedy: data.problem.remedy,
      };
    case "workflows":
      return {
        summary: `A ruleset requires the workflow ${some(data.workflows)}, and GitHub does not show which checks belong to it.`,
        remedy: "List the checks that an apply needs under `require_checks`, in the default branch's planlock.yml.",
      };
  }
}

export const CHECKS = {
  "check-failed": wording("⛔ A required check failed", ({ check }: { check: string }) => ({
    summary: `${named(check)} has failed.`,
    remedy: "Push a fix, or run it again.",
  })),
  "rules-unreadable": wording("⛔ The branch's rules cannot be judged", unreadable),
  "check-pending": wording(WAITING, ({ check }: { check: string }) => ({
    summary: `${named(check)} has not finished.`,
    remedy: "Wait for it to pass.",
  })),
  /** `expectedApp` is given when the check was reported, but not by that App. */
  "check-missing": wording(WAITING, ({ check, expectedApp }: { check: string; expectedApp: number | null }) => ({
    summary:
      expectedApp === null
        ? `${named(check)} has not been reported on this commit.`
        : `${named(check)} must come from the App with the id ${expectedApp}, and GitHub does not show that it did.`,
    remedy:
      expectedApp === null
        ? "Wait for it, or start it. If it is not meant to run before an apply, leave it out of `require_checks`."
        : "Have that App report it, or change the branch's rule.",
  })),
  "rules-unread": wording("🔄 Reading the branch's rules", () => ({
    summary: "The base branch's rules and required checks have not been read yet.",
    remedy: "Wait a moment.",
  })),
};
