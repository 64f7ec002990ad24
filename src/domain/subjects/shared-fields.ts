import { z } from "zod";
import { BlockerMessage } from "../blockers/blocker.ts";
import { OutputsRun, SealedValues } from "../layers/outputs.ts";
import { Entry } from "../plans/entry.ts";
import { Run } from "../runs/run.ts";
import { Discovery, DiscoveryRequest } from "../stacks/discovery.ts";
import { Footprint } from "../stacks/footprint.ts";
import { Sha, StateId } from "../stacks/stack.ts";

/** What every record has: its runs, and the result of the last discovery among them. */
export const RunFields = z.object({
  discovery: z
    .object({
      request: DiscoveryRequest,
      revision: z.int(),
      result: z.discriminatedUnion("kind", [
        z.object({ kind: z.literal("found"), found: Discovery }),
        z.object({ kind: z.literal("failed"), blockers: z.array(BlockerMessage), footprint: Footprint.optional() }),
      ]),
    })
    .nullable(),
  /** When the stored discovery stopped being current. */
  outdatedSince: z.number().nullable(),
  runs: z.array(Run),
});
export type RunFields = z.infer<typeof RunFields>;

/** What the records of subjects that plan stacks have: pull requests and drift checks. */
export const PlanFields = z.object({
  entries: z.record(StateId, Entry),
  outputsRuns: z.record(StateId, OutputsRun),
  values: SealedValues,
});
export type PlanFields = z.infer<typeof PlanFields>;

/** What the records of subjects that follow a branch have: all but pull requests. */
export const BranchFields = z.object({
  /** The commit that the last reconcile saw, and the branch that it is on or is to be merged into. */
  head: z.object({ commit: Sha, branch: z.string() }).nullable(),
  /** An ended record expires, and changes to holds and branches no longer wake its subject. */
  ended: z.boolean(),
});
export type BranchFields = z.infer<typeof BranchFields>;

/** The latest discovery that succeeded, whether or not it is still current. */
export function lastFound(record: RunFields): Discovery | undefined {
  return record.discovery?.result.kind === "found" ? record.discovery.result.found : undefined;
}
