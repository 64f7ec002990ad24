import { z } from "zod";
import { MAX_TARGETS, TARGET_NAME } from "../../../src/domain/stacks/target-limits.ts";
import { canonicalJson, exactNumber, parseExactAs, parseExactJson } from "../plan/exact-json.ts";
import { isMarked, isNoOp, type PlanJson } from "../plan/plan-json.ts";

/** By name. `json` is canonical and exact: the same text exactly when two values are the same. */
export type LiveOutputs = Record<string, { json: string; sensitive: boolean }>;

/** What a plan does to the outputs, with their values. */
export interface OutputEffects {
  present: string[];
  changed: string[];
  sensitive: string[];
  /** The canonical JSON of each present output whose whole value is known, be it sensitive or not. */
  values: Record<string, string>;
}

const Printed = z.record(z.string(), z.object({ sensitive: z.boolean(), value: z.unknown() })).transform((outputs) => {
  const present = Object.entries(outputs).filter(([, { value }]) => value !== null);
  return Object.fromEntries(
    present.map(([name, { value, sensitive }]) => [name, { json: canonicalJson(value), sensitive }]),
  );
});

/** Reads what `output -json` printed. */
export function parseOutputs(text: string): LiveOutputs | undefined {
  return parseExactAs(Printed, text, exactNumber);
}

export function outputEffects(plan: PlanJson): OutputEffects {
  const declared = plan.configuration?.root_module?.outputs;
  const differences = Object.entries(plan.output_changes).sort(([a], [b]) => (a < b ? -1 : 1));
  const present = differences.filter(
    ([, { actions, after, after_unknown }]) =>
      actions.join() !== "delete" && (isMarked(after_unknown) || (after ?? null) !== null),
  );
  const known = present.filter(([, { after_unknown }]) => !isMarked(after_unknown));
  // A plan marks an output that was sensitive or will be. Only the configuration says which.
  const sensitive = present.filter(
    ([name, { after_sensitive }]) =>
      isMarked(after_sensitive) && (declared?.[name] === undefined || declared[name].sensitive),
  );
  const names = (entries: typeof differences): string[] => entries.map(([name]) => name);
  return {
    present: names(present),
    changed: names(differences.filter(([, difference]) => !isNoOp(difference) || isMarked(difference.after_unknown))),
    sensitive: names(sensitive),
    values: Object.fromEntries(known.map(([name, { after }]) => [name, canonicalJson(after)])),
  };
}

const Names = z.array(z.string().regex(TARGET_NAME)).max(MAX_TARGETS);

/** Null unless the value is a list of distinct target names, among which a whole number stands for its digits. */
export function targetNames(json: string): string[] | null {
  const list = parseExactJson(json, exactNumber);
  if (!Array.isArray(list)) return null;
  const names = Names.safeParse(
    list.map((item) => (/^\d+$/.test(canonicalJson(item)) ? canonicalJson(item) : item)),
  ).data;
  return names !== undefined && new Set(names).size === names.length ? names : null;
}
