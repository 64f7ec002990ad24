import { enoughApprovals, noChangesRequested } from "../approval/approval-rules.ts";
import { seenByPerson } from "../approval/bot-rules.ts";
import { branchReviews } from "../approval/branch-review-rules.ts";
import { mayApply, publishedBefore } from "../approval/commenter-rules.ts";
import { applyBranch, isOpen, notDraft, notFork, notPlanOnly } from "../approval/pull-request-rules.ts";
import { branchRulesRead, requiredChecks } from "../approval/required-check-rules.ts";
import { onStack, type Blocker } from "../blockers/blocker.ts";
import type { Command, Step } from "../commands/command.ts";
import { notHeld } from "../holds/hold-rules.ts";
import { destroyLimit } from "../plans/destroy-rules.ts";
import type { Plan } from "../plans/entry.ts";
import { planRules } from "../plans/plan-rules.ts";
import { notFrozen } from "../rollouts/freeze-rules.ts";
import type { PullFacts } from "./facts.ts";
import type { RuleContext } from "./rule-context.ts";
import type { AffectedStack } from "./stack-status.ts";

/**
 * The rules, listed by what they block. A rule about what a plan does belongs in `changeRules`. Any other is one more
 * line in a list here, and a small one is written in this file too.
 */

/** What fails `planlock/plan`. */
export function planGate(facts: PullFacts, affected: AffectedStack, plan: Plan): Blocker[] {
  const { stack, consumers } = affected;
  return [
    ...(affected.undecided ? [{ code: "being-compared" } as const] : affected.stateBlockers),
    ...destroyLimit(facts, affected, plan),
    ...planRules({ stack, summary: plan.summary, consumers }),
  ];
}

/** What keeps every stack of the pull request from being applied. */
export function pullGate(facts: PullFacts, commandAt?: number): Blocker[] {
  return [
    ...notPlanOnly(facts),
    ...isOpen(facts),
    ...notFork(facts),
    ...notDraft(facts),
    ...noChangesRequested(facts, commandAt),
    ...branchReviews(facts, commandAt),
  ];
}

/** What keeps one plan from being applied, by anyone. Asking for approval of a preview would waste it. */
export function applyGate(
  { facts, repoRecord }: RuleContext,
  affected: AffectedStack,
  plan: Plan,
  commandAt?: number,
): Blocker[] {
  const { stack, previewOnly } = affected;
  const blockers = [
    ...planGate(facts, affected, plan),
    ...applyBranch(facts, stack),
    ...notHeld(repoRecord, facts.number, affected.heldBy),
    ...notFrozen(affected.freezes),
    ...(previewOnly ? [] : [...enoughApprovals(facts, stack, plan, commandAt), ...requiredChecks(facts, stack)]),
  ];
  return blockers.length > 0 || previewOnly ? blockers : branchRulesRead(facts, stack);
}

/** What keeps one command from applying one plan. */
export function commandGate(context: RuleContext, affected: AffectedStack, plan: Plan, command: Command): Blocker[] {
  return onStack(affected.stack.id, [
    ...mayApply(context.facts, affected.stack, command.author),
    ...seenByPerson(context),
    ...publishedBefore(plan, command),
    ...applyGate(context, affected, plan, command.at),
  ]);
}

/** Every rule again, for a step of an accepted command: when it is queued, and once more as it starts. */
export function stepGate(
  context: RuleContext,
  affected: AffectedStack | undefined,
  command: Command,
  step: Step,
): Blocker[] {
  if (context.facts.limits.planOnly) return notPlanOnly(context.facts);
  if (affected?.upstreamStatus.kind === "broken") return onStack(step.stackId, affected.upstreamStatus.blockers);
  if (affected?.plan?.id !== step.planId) return onStack(step.stackId, [{ code: "plan-void" }]);
  return [...pullGate(context.facts, command.at), ...commandGate(context, affected, affected.plan, command)];
}
