import type { PolicyResult } from "../../src/domain/rollouts/rollout.ts";
import type { Plan } from "../drivers/driver.ts";
import { evaluate } from "../policy/evaluate.ts";
import { onlyErrors } from "../policy/report.ts";
import type { Context } from "./context.ts";
import { give, type Step } from "./step.ts";
import type { TrustedFiles } from "./trusted-files.ts";

export interface Evaluated {
  /** Null when the stack has no policies, or Terragrunt skipped it. */
  policy: PolicyResult | null;
  /** What conftest said if it failed, with sensitive values redacted. */
  policyErrorDetails: string;
}

/** A denial does not stop the run: the plan is published with it, and the rules then block its apply. */
export const evaluatePolicies: Step<Context & { trusted: TrustedFiles; plan: Plan }, Evaluated> = async (state) => {
  const { stack, run, services, trusted, plan } = state;
  const { policies } = stack.rules;
  let policyErrorDetails = "";
  if (policies === null || plan.skipped !== undefined) return give({ policy: null, policyErrorDetails });
  const collected = await trusted.collectPolicies(policies);
  if (!collected.ok)
    return give({ policy: onlyErrors(...collected.problems.map(({ summary }) => summary)), policyErrorDetails });
  function onErrorDetails(details: string): void {
    policyErrorDetails = details;
    run.log.write(details);
  }
  const site = { ...services, ...run, onErrorDetails };
  const policy = await evaluate(collected.value, plan.json, site, run.signal);
  const lines = [
    `Policy rules passed: ${policy.passed}`,
    ...policy.denials.map((message) => `Denied: ${message}`),
    ...policy.warnings.map((message) => `Warning: ${message}`),
    ...policy.errors.map((message) => `Not evaluated: ${message}`),
  ];
  run.log.write(lines.join("\n"));
  return give({ policy, policyErrorDetails });
};
