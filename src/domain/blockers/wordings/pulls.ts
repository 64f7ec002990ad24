import { code } from "../../text/text.ts";
import { typed } from "../../text/typed-command.ts";
import { BLOCKED, PROBLEM, wording, type Words } from "../wording.ts";

/** For the errors of a discovery that failed after the merge. */
export function afterMerge<Message extends Words>(error: Message): Message {
  return {
    ...error,
    summary: `What was merged could not be checked. ${error.summary}`,
    remedy:
      "Open a pull request and comment `/plan STACK` for each stack that this one touched, to see what is unapplied.",
  };
}

export const PULLS = {
  "not-open": wording(BLOCKED, ({ state }: { state: "closed" | "merged" }) => ({
    summary: `This pull request is ${state}.`,
    remedy: state === "closed" ? "Reopen it first." : "Open a new pull request and comment `/plan STACK` there.",
  })),
  fork: wording(BLOCKED, () => ({
    summary: "This pull request comes from a fork, and Planlock runs no code from forks.",
    remedy:
      "Someone with write access can read it, push it to a branch of this repository and open a pull request from there.",
  })),
  draft: wording(BLOCKED, () => ({
    summary: "A draft gets previews only.",
    remedy: "Mark the pull request as ready for review.",
  })),
  "not-an-apply-branch": wording(BLOCKED, ({ base, allowed }: { base: string; allowed: string[] }) => ({
    summary: `${code(base)} is not among the \`apply_branches\`, so it gets previews only.`,
    remedy:
      allowed.length === 0
        ? "List a branch in `apply_branches`."
        : `To apply, change the base to ${allowed.map(code).join(" or ")}.`,
  })),
  "plan-only": wording(BLOCKED, ({ merged }: { merged?: true }) => ({
    summary: merged
      ? "Planlock is in plan-only mode, and does not know what another tool applied."
      : "Planlock is in plan-only mode for this repository: it makes previews, and applies nothing.",
    remedy: merged
      ? "To see what is left, comment `/plan STACK` on an open pull request."
      : "Apply with the tool that you use today. An operator ends the mode by taking `plan_only` out of their file.",
  })),
  "merged-unapplied": wording(BLOCKED, ({ stack, removed }: { stack: string; removed: boolean }) => ({
    summary: removed
      ? "It was removed, and its resources were not destroyed."
      : "What was merged has not been applied.",
    remedy: removed
      ? "To destroy them, restore the stack in one pull request and remove it again in another."
      : `Open a pull request, comment ${typed("plan", stack)} there and apply it, or revert this one.`,
  })),
  "group-unapplied": wording(BLOCKED, () => ({
    summary: "Its inputs in the queue's commit are not those that a pull request applied or planned with no changes.",
    remedy: "Let the entries ahead merge, see that `planlock/apply` is green on the pull request, and queue it again.",
  })),
  /** Listed like a blocker, but it blocks nothing. */
  note: PROBLEM,
};
