import type { Blocker } from "../blockers/blocker.ts";
import type { PolicyResult } from "../rollouts/rollout.ts";
import type { Stack } from "../stacks/stack.ts";

const UNEVALUATED = "The worker that made the plan did not run them.";

/** A policy that gave no verdict might have denied. */
export function policyVerdict({ rules }: Pick<Stack, "rules">, result: PolicyResult | null): Blocker[] {
  if (rules.policies === null) return [];
  const { denials = [], errors = [UNEVALUATED] } = result ?? {};
  return [
    ...denials.map((message) => ({
      code: "policy-denied",
      summary: `A policy denies the plan: ${message}`,
      remedy: "Push a change that meets it, or change the policy in a pull request of its own.",
    })),
    ...errors.map((message) => ({
      code: "policy-error",
      summary: `The policies could not be evaluated: ${message}`,
      remedy: "Repair them in a pull request of its own, or comment `/plan` if the fault was the worker's.",
    })),
  ];
}

export function policyWarnings(result: PolicyResult | null): Blocker[] {
  return (result?.warnings ?? []).map((summary) => ({ code: "policy-warning", summary, remedy: "" }));
}
