import type { Blocker } from "../blockers/blocker.ts";
import type { PolicyResult } from "../rollouts/rollout.ts";
import type { Stack } from "../stacks/stack.ts";

/** A policy that gave no verdict might have denied. */
export function policyVerdict({ rules }: Pick<Stack, "rules">, result: PolicyResult | null): Blocker[] {
  if (rules.policies === null) return [];
  if (result === null) return [{ code: "policy-error", error: null }];
  return [
    ...result.denials.map((denial): Blocker => ({ code: "policy-denied", denial })),
    ...result.errors.map((error): Blocker => ({ code: "policy-error", error })),
  ];
}

export function policyWarnings(result: PolicyResult | null): Blocker[] {
  return (result?.warnings ?? []).map((warning) => ({ code: "policy-warning", warning }));
}
