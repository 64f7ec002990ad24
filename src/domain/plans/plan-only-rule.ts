import type { Blocker } from "../blockers/blocker.ts";
import type { Limits } from "../stacks/discovery.ts";

export const PLAN_ONLY: Blocker = {
  code: "plan-only",
  summary: "Planlock is in plan-only mode for this repository: it makes previews, and applies nothing.",
  remedy: "Apply with the tool that you use today. An operator ends the mode by taking `plan_only` out of their file.",
};

export function notPlanOnly({ limits }: { limits: Limits }): Blocker[] {
  return limits.planOnly ? [PLAN_ONLY] : [];
}
