import type { Grounds } from "./audit.ts";
import type { Command } from "./command.ts";
import type { Plan } from "./docket.ts";
import type { PullFacts } from "./facts.ts";
import { tally } from "./rules/approval.ts";
import type { Stack } from "./stack.ts";

function argumentsOf({ request }: Command): string[] {
  if (request.kind !== "apply") return [];
  return [...request.stacks, ...(request.planId === null ? [] : ["--plan", request.planId])];
}

export function groundsOf(facts: PullFacts, stack: Stack, plan: Plan, command: Command): Grounds {
  const { counted } = tally(facts, stack, plan, command.at);
  return {
    author: facts.author,
    baseRef: facts.baseRef,
    code: plan.reusedFrom ?? plan.code,
    package: stack.settings.source,
    inputDigest: plan.binding.digest,
    binaryVersion: plan.summary.binaryVersion,
    ...(plan.summary.engine && { engine: plan.summary.engine }),
    command: { commentId: command.commentId, at: command.at, arguments: argumentsOf(command) },
    approvalsNeeded: stack.rules.approvals,
    reviews: counted.map(({ id, login, commit, submittedAt }) => ({ id, login, commit, at: submittedAt })),
    maxDestroy: stack.rules.maxDestroy,
    allowedBy: plan.allowedBy,
    policies: stack.rules.policies,
    probes: stack.rules.probes.length,
  };
}
