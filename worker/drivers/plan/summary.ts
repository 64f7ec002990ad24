import { createHash } from "node:crypto";
import { type Keyring, sign } from "../../../src/config/environment/keyring.ts";
import type { ChangeList, Counts } from "../../../src/domain/plans/changes.ts";
import { type Checked, refusal } from "../../../src/domain/text/problem.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import { boundedNames, listChanges } from "./change-list.ts";
import { canonicalJson } from "./exact-json.ts";
import { changedOutputs, isMoved, isNoOp, parsePlanJson, type PlanJson, unknownActions } from "./plan-json.ts";

export interface PlanContents {
  counts: Counts;
  unknownActions: string[];
  fingerprint: string;
  changes: ChangeList;
}

function countChanges(plan: PlanJson): Counts {
  const resources = plan.resource_changes;
  const having = (word: string): number => resources.filter(({ change }) => change.actions.includes(word)).length;
  return {
    add: having("create"),
    change: having("update"),
    destroy: having("delete"),
    forget: having("forget"),
    imports: resources.filter(({ change }) => change.importing !== undefined).length,
    moves: resources.filter(isMoved).length,
    outputs: changedOutputs(plan).length,
    invocations: plan.action_invocations.length,
  };
}

/** Keyed, because it covers secret values, which a plain hash would let anyone who sees it guess at. */
function fingerprintOf(plan: PlanJson, keys: Keyring): string {
  const resources = plan.resource_changes
    .filter((resource) => !isNoOp(resource.change) || isMoved(resource) || resource.change.importing !== undefined)
    // What a `check` reads, such as a health page, may differ each time, and no change depends on it.
    .filter(({ action_reason }) => action_reason !== "read_because_check_nested")
    .map(({ change, ...resource }) => ({
      ...resource,
      // The binary keeps these paths in a set.
      change: { ...change, replace_paths: change.replace_paths?.map(canonicalJson).sort() },
    }));
  const effects = [
    ...resources.map((resource) => ({ resource })),
    ...changedOutputs(plan).map((output) => ({ output })),
    ...plan.action_invocations.map((invocation) => ({ invocation })),
  ];
  const hashes = effects.map((effect) => createHash("sha256").update(canonicalJson(effect)).digest("hex"));
  return sign(keys, "fingerprint", `1:${hashes.sort().join()}`);
}

/** The output of `show -json`, unless the plan is one that could not be applied. */
export function readPlan(json: string): Checked<PlanJson> {
  const plan = parsePlanJson(json);
  if (plan === undefined) {
    const summary = "The plan is in a JSON format that this version of Planlock cannot read.";
    const remedy = "Upgrade Planlock, or use a release of the binary that writes plan format 1.";
    return refusal(summary, remedy);
  }
  if (plan.errored) {
    const summary = "Planning ended in an error, so the plan is incomplete.";
    return refusal(summary, "Fix the error that the run log shows, and push.");
  }
  return { ok: true, value: plan };
}

/**
 * An engine can lose exit code 2 and a hook can replace the plan file, so the code alone never says "no changes".
 * The binaries also exit with 2 for a data source that they would read again in the apply, as in a `check` block.
 * They do so in every plan, and whatever depends on such a read is listed as a change of its own.
 */
export function hasChanges(exitedWith2: boolean, { changes }: PlanContents, plan?: PlanJson): boolean {
  if (changes.listed.length + changes.omitted > 0) return true;
  const reads = plan?.resource_changes.some(({ change }) => change.actions.includes("read"));
  return exitedWith2 && !(reads && plan?.complete);
}

/** What a plan says, without any of its values. */
export function summarisePlan(plan: PlanJson, keys: Keyring, redactor: Redactor): PlanContents {
  const differences = [...plan.resource_changes.map(({ change }) => change), ...Object.values(plan.output_changes)];
  return {
    counts: countChanges(plan),
    unknownActions: boundedNames(differences.flatMap(unknownActions), redactor),
    fingerprint: fingerprintOf(plan, keys),
    changes: listChanges(plan, redactor),
  };
}
