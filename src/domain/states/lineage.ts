import { z } from "zod";

/** What a backend holds for a stack, without any value. */
export const StateFacts = z.object({
  /** Empty when the backend has no state. */
  lineage: z.string(),
  serial: z.int(),
  /** How many resource instances and outputs it has. */
  size: z.int(),
  /** A hash of its resources' addresses and ids. Null when none has an id, or the state is encrypted. */
  contents: z.string().nullable(),
  /** The lowest few hashes of its resources' ids, so that two states with many in common have one of these in common. */
  sample: z.array(z.string()).optional(),
});
export type StateFacts = z.infer<typeof StateFacts>;

/** What Planlock last knew to be at one address. */
export const KnownState = z.object({
  stackId: z.string(),
  /** Null for an apply that a release before lineages made. */
  address: z.string().nullable(),
  /** Null when the apply did not report its state. */
  facts: StateFacts.nullable(),
  /** Whether Planlock applied it or a maintainer accepted it. Otherwise only a plan saw it, and it blocks nothing. */
  applied: z.boolean(),
  /** Planlock never applied it, and counts it as applied since a merged planlock.yml has led its stack elsewhere. */
  rerouted: z.literal(true).optional(),
  at: z.number(),
});
export type KnownState = z.infer<typeof KnownState>;

/** The last apply that started on a state, and the state that it left, as far as that is known. */
export const LastApply = z.object({
  /** As in a plan's summary. Empty for an apply that a release before lineages made. */
  binaryVersion: z.string(),
  lineage: z.string().optional(),
  serial: z.int().optional(),
});
export type LastApply = z.infer<typeof LastApply>;

/** A state that an apply could not write to its backend. */
export const UnsavedState = z.object({
  /** Null once Planlock's records of the run are lost. */
  runId: z.string().nullable(),
  /** Whether `planlock errored-state` has it. */
  kept: z.boolean(),
  facts: StateFacts.nullable(),
  /** When its `/apply` was written, by GitHub's clock. */
  appliedAt: z.number(),
});
export type UnsavedState = z.infer<typeof UnsavedState>;

/**
 * Whether two addresses lead to one state, or to a state and its copy. `init -migrate-state` and `state push` give a
 * copy a new lineage, so a copy is also known by its resources' ids.
 */
export function isSameState(first: StateFacts, second: StateFacts): boolean {
  if (first.lineage !== "" && first.lineage === second.lineage) return true;
  return first.contents !== null && first.contents === second.contents;
}

/** States that were split from one copy share a lineage, and none of their resources. */
export function haveDistinctResources({ sample: first }: StateFacts, { sample: second }: StateFacts): boolean {
  return first !== undefined && second !== undefined && !first.some((id) => second.includes(id));
}

/** Whether a state was copied from another that has gained or lost resources since. */
export function isOlderCopy(copy: StateFacts, original: StateFacts): boolean {
  return copy.lineage === original.lineage && copy.serial < original.serial && copy.contents !== original.contents;
}

/** A push into an empty backend starts a new lineage and serial. Any other keeps the lineage, and raises the serial. */
export function wasPushed({ facts: unsaved }: UnsavedState, backend: StateFacts): boolean {
  if (unsaved === null) return false;
  const sameResources = unsaved.contents === null || unsaved.contents === backend.contents;
  if (unsaved.lineage === backend.lineage) return sameResources && backend.serial >= unsaved.serial;
  return unsaved.contents !== null && sameResources;
}
