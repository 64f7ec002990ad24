import type { Blocker } from "../blockers/blocker.ts";
import { outputContract, type Consumer } from "../layers/output-rules.ts";
import type { PolicyResult } from "../rollouts/rollout.ts";
import type { Stack } from "../stacks/stack.ts";
import { changeRules, type PlannedChanges } from "./change-rules.ts";
import type { PlanSummary } from "./changes.ts";

/** All that a plan's rules see. A pull request and `planlock plan` both have this much. */
export interface PlannedStack {
  stack: Pick<Stack, "id" | "state" | "removed" | "rules" | "links">;
  summary: PlannedChanges["summary"] & Pick<PlanSummary, "outputs" | "policy" | "skipped">;
  /** The stacks that read its outputs. */
  consumers: readonly Consumer[];
}

/** What is wrong with a plan itself, and fails `planlock/plan`. Policies do not judge a unit that Terragrunt skipped. */
export function planRules({ stack, summary, consumers }: PlannedStack): Blocker[] {
  return [
    ...changeRules({ rules: stack.rules, summary }),
    ...outputContract(stack, summary.outputs, consumers),
    ...(summary.skipped === undefined ? policyVerdict(stack, summary.policy) : []),
  ];
}

/** A policy that gave no verdict might have denied. */
export function policyVerdict({ rules }: Pick<Stack, "rules">, result: PolicyResult | null): Blocker[] {
  if (rules.policies === null) return [];
  if (result === null) return [{ code: "policy-error", error: null }];
  return [
    ...result.denials.map((denial): Blocker => ({ code: "policy-denied", denial })),
    ...result.errors.map((error): Blocker => ({ code: "policy-error", error })),
  ];
}
