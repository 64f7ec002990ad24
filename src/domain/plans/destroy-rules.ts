import type { Blocker } from "../blockers/blocker.ts";
import { lostResources } from "./changes.ts";
import { hasRole, isAuthor, type PullFacts } from "../pulls/facts.ts";
import type { Stack } from "../stacks/stack.ts";
import { typed } from "../commands/syntax.ts";
import { code, plural } from "../text/text.ts";
import type { Plan } from "./entry.ts";
import type { StackOrList } from "../stacks/target-list.ts";

interface DestroyedStack {
  stack: Stack;
  /** Why its destroy needs a maintainer, whatever `max_destroy` is. */
  doubt: string | undefined;
}

/** Lifting the limit takes a second person, unless the stack needs no approval at all. */
export function mayOverride(facts: PullFacts, stack: StackOrList, login: string): Blocker[] {
  const remedy = "Ask someone else with the maintain or admin role.";
  if (!hasRole(facts, login, "maintain")) {
    return [{ code: "not-maintainer", summary: `${code(login)} lacks the maintain or admin role.`, remedy }];
  }
  if (isAuthor(facts, login) && stack.rules.approvals > 0) {
    return [{ code: "own-override", summary: "The author of a pull request cannot lift what blocks it.", remedy }];
  }
  return [];
}

/** A destroy that may be the accident of a changed address has no allowance. */
export function exceedsLimit({ stack, doubt }: DestroyedStack, plan: Plan): boolean {
  return lostResources(plan.summary.counts) > (doubt === undefined ? stack.rules.maxDestroy : 0);
}

/** An override lasts only while whoever gave it still could. */
export function isOverridden(facts: PullFacts, stack: Stack, plan: Plan): boolean {
  return plan.allowedBy !== null && mayOverride(facts, stack, plan.allowedBy).length === 0;
}

function overLimitRemedy(stack: Stack, plan: Plan): string {
  if (plan.preview)
    return "This is a preview. The limit is judged again, and can be lifted, once it is planned for real.";
  const allow = typed("allow-destroy", stack.id, plan.id);
  return stack.removed
    ? `A maintainer can comment ${allow} to destroy them, or ${typed("abandon", stack.id)} to leave them in place.`
    : `Push a change that stays within the limit, or a maintainer can comment ${allow}.`;
}

export function destroyLimit(facts: PullFacts, affected: DestroyedStack, plan: Plan): Blocker[] {
  const { stack, doubt } = affected;
  if (!exceedsLimit(affected, plan) || isOverridden(facts, stack, plan)) return [];
  if (doubt !== undefined) return [{ code: "old-state", summary: doubt, remedy: overLimitRemedy(stack, plan) }];
  const { counts } = plan.summary;
  const verb = counts.forget > 0 ? "destroys or forgets" : "destroys";
  return [
    {
      code: "over-max-destroy",
      summary: `The plan ${verb} ${plural(lostResources(counts), "resource")}, and \`max_destroy\` is ${stack.rules.maxDestroy}.`,
      remedy: overLimitRemedy(stack, plan),
    },
  ];
}

/** An action that cannot be counted might be a destroy. */
export function knownActions(plan: Plan): Blocker[] {
  const { unknownActions } = plan.summary;
  if (unknownActions.length === 0) return [];
  return [
    {
      code: "unknown-action",
      summary: `The plan has an action that Planlock cannot count: ${unknownActions.map(code).join(", ")}.`,
      remedy: "Upgrade Planlock, or make the change without that action.",
    },
  ];
}
