import type { Blocker } from "../blockers/blocker.ts";
import type { PullFacts } from "../pulls/facts.ts";
import { grantGlob } from "../glob/glob.ts";
import { code } from "../text/text.ts";
import type { StackOrList } from "../stacks/target-list.ts";

export function isOpen(facts: PullFacts): Blocker[] {
  if (facts.state === "open") return [];
  const remedy =
    facts.state === "closed" ? "Reopen it first." : "Open a new pull request and comment `/plan STACK` there.";
  return [{ code: "not-open", summary: `This pull request is ${facts.state}.`, remedy }];
}

/** Even a plan runs the pull request's code with the stack's credentials. */
export function notFork(facts: PullFacts): Blocker[] {
  if (!facts.fork) return [];
  return [
    {
      code: "fork",
      summary: "This pull request comes from a fork, and Planlock runs no code from forks.",
      remedy:
        "Someone with write access can read it, push it to a branch of this repository and open a pull request from there.",
    },
  ];
}

export function notDraft(facts: PullFacts): Blocker[] {
  if (!facts.draft) return [];
  return [
    { code: "draft", summary: "A draft gets previews only.", remedy: "Mark the pull request as ready for review." },
  ];
}

export function applyBranch(facts: PullFacts, stack: StackOrList): Blocker[] {
  const patterns = stack.rules.applyBranches;
  const allowed =
    patterns === null
      ? facts.baseRef === facts.defaultBranch
      : patterns.some((pattern) => grantGlob(pattern)(facts.baseRef));
  if (allowed) return [];
  const branches = (patterns ?? [facts.defaultBranch]).map(code).join(" or ");
  return [
    {
      code: "not-an-apply-branch",
      summary: `${code(facts.baseRef)} is not among the \`apply_branches\`, so it gets previews only.`,
      remedy: branches === "" ? "List a branch in `apply_branches`." : `To apply, change the base to ${branches}.`,
    },
  ];
}
