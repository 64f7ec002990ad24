import type { Blocker } from "../blockers/blocker.ts";
import type { DestroyDoubt } from "../blockers/wordings/plans.ts";
import { hasRole, isAuthor, type PullFacts } from "../pulls/facts.ts";
import type { Stack } from "../stacks/stack.ts";
import type { StackOrList } from "../stacks/target-list.ts";
import { lostResources, type PlanSummary } from "./changes.ts";
import type { Plan } from "./entry.ts";

interface DestroyedStack {
  stack: Pick<Stack, "id" | "removed" | "rules">;
  /** Why its destroy needs a maintainer, whatever `max_destroy` is. */
  doubt: DestroyDoubt | undefined;
}

/** Lifting the limit takes a second person, unless the stack needs no approval at all. */
export function mayOverride(facts: PullFacts, stack: Pick<StackOrList, "rules">, login: string): Blocker[] {
  if (!hasRole(facts, login, "maintain")) return [{ code: "not-maintainer", login, override: true }];
  return isAuthor(facts, login) && stack.rules.approvals > 0 ? [{ code: "own-override" }] : [];
}

/** When a destroy may be the accident of a changed address, the limit is zero whatever `max_destroy` says. */
export function exceedsLimit(
  { stack, doubt }: DestroyedStack,
  plan: { summary: Pick<PlanSummary, "counts"> },
): boolean {
  return lostResources(plan.summary.counts) > (doubt === undefined ? stack.rules.maxDestroy : 0);
}

/** An `/allow-destroy` counts only while its author still has the role to give it. */
export function isOverridden(facts: PullFacts, stack: Pick<Stack, "rules">, plan: Plan): boolean {
  return plan.allowedBy !== null && mayOverride(facts, stack, plan.allowedBy).length === 0;
}

export function destroyLimit(facts: PullFacts, affected: DestroyedStack, plan: Plan): Blocker[] {
  return isOverridden(facts, affected.stack, plan) ? [] : overLimit(affected, plan);
}

/** The limit itself, whoever may have lifted it. A dry run has only this. */
export function overLimit(
  affected: DestroyedStack,
  plan: Pick<Plan, "id" | "preview"> & { summary: Pick<PlanSummary, "counts"> },
): Blocker[] {
  const { stack, doubt } = affected;
  if (!exceedsLimit(affected, plan)) return [];
  const destroy = { stack: stack.id, planId: plan.id, preview: plan.preview, removed: stack.removed };
  if (doubt !== undefined) return [{ code: "old-state", ...destroy, doubt }];
  const { counts } = plan.summary;
  const [lost, forgets] = [lostResources(counts), counts.forget > 0];
  return [{ code: "over-max-destroy", ...destroy, lost, forgets, limit: stack.rules.maxDestroy }];
}
