import type { Blocker } from "../blockers/blocker.ts";
import { grantGlob } from "../glob/glob.ts";
import type { PullFacts } from "../pulls/facts.ts";
import type { StackOrList } from "../stacks/target-list.ts";

export function notPlanOnly({ limits }: Pick<PullFacts, "limits">): Blocker[] {
  return limits.planOnly ? [{ code: "plan-only" }] : [];
}

export function isOpen({ state }: PullFacts): Blocker[] {
  return state === "open" ? [] : [{ code: "not-open", state }];
}

/** Even a plan runs the pull request's code with the stack's credentials. */
export function notFork(facts: PullFacts): Blocker[] {
  return facts.fork ? [{ code: "fork" }] : [];
}

export function notDraft(facts: PullFacts): Blocker[] {
  return facts.draft ? [{ code: "draft" }] : [];
}

export function isAppliedFrom({ rules }: StackOrList, branch: string, defaultBranch: string): boolean {
  return rules.applyBranches?.some((pattern) => grantGlob(pattern)(branch)) ?? branch === defaultBranch;
}

export function applyBranch(facts: PullFacts, stack: StackOrList): Blocker[] {
  if (isAppliedFrom(stack, facts.baseRef, facts.defaultBranch)) return [];
  const patterns = stack.rules.applyBranches;
  return [{ code: "not-an-apply-branch", base: facts.baseRef, allowed: patterns ?? [facts.defaultBranch] }];
}
