import { tally } from "../approval/approval-rules.ts";
import type { BranchRules } from "../approval/branch-rules.ts";
import { checksFor, resultsOf } from "../approval/required-check-rules.ts";
import type { ApplyAuthorization } from "../audit/audit.ts";
import type { Command } from "../commands/command.ts";
import type { Plan } from "../plans/entry.ts";
import type { PullFacts } from "../pulls/facts.ts";
import type { Stack } from "../stacks/stack.ts";

function argumentsOf({ request }: Command): string[] {
  if (request.kind !== "apply") return [];
  return [...request.stacks, ...(request.planId === null ? [] : ["--plan", request.planId])];
}

function requiredOf(rules: BranchRules, stack: Stack): ApplyAuthorization["required"] {
  return {
    approvals: rules.approvals,
    lastPushApproval: rules.lastPushApproval,
    reviewers: rules.reviewers.map(({ names, needed, members }) => ({ names, needed, members })),
    checks: checksFor(rules, stack).map((check) => ({
      ...check,
      passed: resultsOf(rules, check).map(({ kind, id }) => ({ kind, id })),
    })),
  };
}

export function authorizationOf(facts: PullFacts, stack: Stack, plan: Plan, command: Command): ApplyAuthorization {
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
    ...(facts.bot?.askers && { askers: [...facts.bot.askers] }),
    ...(facts.branchRules && { required: requiredOf(facts.branchRules, stack) }),
    maxDestroy: stack.rules.maxDestroy,
    allowedBy: plan.allowedBy,
    policies: stack.rules.policies,
    probes: stack.rules.probes.length,
  };
}
