import type { Blocker } from "../blockers/blocker.ts";
import type { Limits } from "../stacks/discovery.ts";

export function notPlanOnly({ limits }: { limits: Limits }): Blocker[] {
  return limits.planOnly ? [{ code: "plan-only" }] : [];
}
