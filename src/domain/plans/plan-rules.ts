import type { Blocker } from "../blockers/blocker.ts";
import { outputContract, type Consumer } from "../layers/output-rules.ts";
import type { PolicyResult } from "../rollouts/rollout.ts";
import type { Stack } from "../stacks/stack.ts";
import type { PlanSummary } from "./changes.ts";

/** All that a plan's rules see. A pull request and `planlock plan` both have this much. */
export interface PlannedStack {
  stack: Pick<Stack, "id" | "state" | "removed" | "rules" | "links">;
  summary: Pick<PlanSummary, "hasChanges" | "counts" | "unknownActions" | "outputs" | "policy">;
  /** The stacks that read its outputs. */
  consumers: readonly Consumer[];
}

/** What is wrong with a plan itself, and fails `planlock/plan`. To add a rule, write it below and list it here. */
export function planRules(planned: PlannedStack): Blocker[] {
  const { stack, summary, consumers } = planned;
  return [
    ...knownActions(planned),
    ...outputContract(stack, summary.outputs, consumers),
    ...policyVerdict(stack, summary.policy),
  ];
}

/** An action that cannot be counted might be a destroy. */
function knownActions({ summary }: PlannedStack): Blocker[] {
  if (summary.unknownActions.length === 0) return [];
  return [{ code: "unknown-action", actions: summary.unknownActions }];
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
