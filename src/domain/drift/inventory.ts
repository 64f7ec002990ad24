import { z } from "zod";
import { AppliedVersion } from "../applies/versions.ts";
import { allHolds, Hold, type RepositoryRecord, holdFinder } from "../holds/repository-record.ts";
import { Outputs, type RecordedOutputs } from "../runs/outcome.ts";
import { isTargetOf } from "../stacks/target-list.ts";
import { lastFound } from "../subjects/shared-fields.ts";
import { Verdict, type DriftRecord } from "./record.ts";

export const InventoryItem = z.object({
  id: z.string(),
  /** Null while the default branch's stacks are not known. */
  onDefaultBranch: z.boolean().nullable(),
  applied: AppliedVersion.nullable(),
  /** Whether the default branch has just the inputs that were applied. Null without both. */
  current: z.boolean().nullable(),
  /** `outcome` is that of the holder's latest apply, which may have left the state past `applied`. */
  hold: Hold.pick({ pull: true, status: true }).extend({ outcome: z.string().nullable() }).nullable(),
  /** Null without a schedule. Its verdict is null until the first check. */
  drift: z.object({ verdict: Verdict.nullable(), at: z.number().nullable(), nextAt: z.number().nullable() }).nullable(),
  outputs: Outputs,
});
export type InventoryItem = z.infer<typeof InventoryItem>;

interface InventorySources {
  record: DriftRecord;
  repoRecord: RepositoryRecord;
  versions: readonly AppliedVersion[];
  outputs: readonly RecordedOutputs[];
}

/** The default branch's stacks, and the states that it lacks though they are held or hold what was applied. */
export function inventoryOf({ record, repoRecord, versions, outputs }: InventorySources): InventoryItem[] {
  const found = lastFound(record)?.stacks;
  const stacks = new Map(
    found
      ?.filter((stack) => stack.kind !== "targets" || !found.some(({ id }) => isTargetOf(stack, id)))
      .map((stack) => [stack.state, stack]),
  );
  const applied = new Map(versions.map((version) => [version.state, version]));
  const outputsOf = new Map(outputs.map((each) => [each.planId, each.outputs]));
  const holdOn = holdFinder(repoRecord);
  const { checks, fault } = record;
  const ids = new Map([
    ...versions.filter(({ removed }) => !removed).map(({ state, stackId }) => [state, stackId] as const),
    ...allHolds(repoRecord).map(({ state, hold }) => [state, hold.stackId] as const),
    ...[...stacks].map(([state, { id }]) => [state, id] as const),
  ]);
  return [...ids]
    .map(([state, id]): InventoryItem => {
      const stack = stacks.get(state);
      const version = applied.get(state);
      const check = checks[state];
      const hold = holdOn({ state, id });
      const verdict = fault ? ({ kind: "unknown", reason: fault.reason, hint: "" } as const) : check?.last?.verdict;
      const nextAt = check?.dueSince === null ? check.nextAt : null;
      return {
        id,
        onDefaultBranch: found === undefined ? null : stack !== undefined,
        applied: version ?? null,
        current: stack && version ? stack.digest === version.digest : null,
        hold: hold ? { pull: hold.pull, status: hold.status, outcome: hold.apply?.outcome ?? null } : null,
        drift: check ? { verdict: verdict ?? null, at: check.last?.at ?? null, nextAt } : null,
        outputs: outputsOf.get(version?.planId ?? "") ?? {},
      };
    })
    .toSorted((a, b) => (a.id < b.id ? -1 : 1));
}
