import type { PolicyResult } from "../../src/domain/rollouts/rollout.ts";
import { printable } from "../../src/domain/text/text.ts";
import { say } from "./laptop.ts";

/** Prints what the policies said, and gives the short reasons for which they block. */
export function policyReasons(result: PolicyResult | null): string[] {
  const { denials = [], warnings = [], errors = [] } = result ?? {};
  for (const message of warnings) say(`  Policy warning: ${message}`);
  const faults = [
    ...denials.map((message) => `A policy denies the plan: ${message}`),
    ...errors.map((message) => `The policies could not be evaluated: ${message}`),
  ];
  for (const fault of faults) process.stderr.write(`${printable(fault)}\n`);
  return [
    ...(denials.length > 0 ? ["denied by policy"] : []),
    ...(errors.length > 0 ? ["its policies could not be evaluated"] : []),
  ];
}
