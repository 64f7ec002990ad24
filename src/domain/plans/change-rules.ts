import { z } from "zod";
import type { Blocker } from "../blockers/blocker.ts";
import { lowerIsStricter, setting, type ValuesOf } from "../settings/setting.ts";
import { count } from "../settings/values.ts";
import type { PlanSummary } from "./changes.ts";

/** The keys of planlock.yml that limit what a plan may change. */
export const CHANGE_SETTINGS = {
  /** Its rule is in destroy-rules.ts, since a maintainer can override it. */
  maxDestroy: setting(z.int().default(0), {
    key: "max_destroy",
    written: count(0, 1_000_000),
    byDefault: "`0`",
    meaning: "How many resources one plan may destroy, replace or forget.",
    forNewTarget: lowerIsStricter,
  }),
};

export interface PlannedChanges {
  rules: ValuesOf<typeof CHANGE_SETTINGS>;
  summary: Pick<PlanSummary, "hasChanges" | "counts" | "unknownActions">;
}

/** The rules about what a plan changes. To add one, write it below and list it here. */
export function changeRules(planned: PlannedChanges): Blocker[] {
  return [knownActions].flatMap((rule) => rule(planned));
}

/** An action that cannot be counted might be a destroy. */
function knownActions({ summary }: PlannedChanges): Blocker[] {
  if (summary.unknownActions.length === 0) return [];
  return [{ code: "unknown-action", actions: summary.unknownActions }];
}
