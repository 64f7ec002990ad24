import type { Discovery, Limits } from "./discovery.ts";
import type { Stack } from "./stack.ts";
import type { StackOrList } from "./target-list.ts";

/** A stack's rules, as far as the operator's `min_approvals` and `max_destroy_ceiling` let them go. */
export function boundedRules<Rules extends { approvals: number; maxDestroy: number }>(
  rules: Rules,
  { minApprovals, maxDestroyCeiling }: Limits,
): Rules {
  return {
    ...rules,
    approvals: Math.max(rules.approvals, minApprovals),
    maxDestroy: Math.min(rules.maxDestroy, maxDestroyCeiling ?? Infinity),
  };
}

/** A worker applies the limits as it reads planlock.yml. The server does it again, in case that worker is taken over. */
export function boundedDiscovery(found: Discovery, limits: Limits): Discovery {
  const stack = (each: Stack): Stack => ({ ...each, rules: boundedRules(each.rules, limits) });
  const node = (each: StackOrList): StackOrList =>
    each.kind === "targets"
      ? { ...each, rules: { ...each.rules, approvals: Math.max(each.rules.approvals, limits.minApprovals) } }
      : stack(each);
  return { ...found, stacks: found.stacks.map(node), upstreams: found.upstreams.map(node) };
}
