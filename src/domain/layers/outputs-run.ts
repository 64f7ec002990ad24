import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { Blocker } from "../blockers/blocker.ts";
import type { DiscoveryRequest } from "../stacks/discovery.ts";
import type { PullRequestRecord } from "../pulls/pull-request-record.ts";
import { stateEntry, type RepositoryRecord } from "../holds/repository-record.ts";
import type { Links, OutputRef } from "../stacks/links.ts";
import { StateOutputs } from "./outputs.ts";
import type { Stack } from "../stacks/stack.ts";

/** What a reading is true for. `wanted` covers which values and lists were asked for. */
export const Basis = z.object({ revision: z.int(), generation: z.int(), wanted: z.string() });
export type Basis = z.infer<typeof Basis>;

/** A look at an upstream's live outputs. Anyone may have applied it, so they are never taken from Planlock's own records. */
export const OutputsRun = z.object({
  /** Null once `/plan` has asked for a new look. */
  basis: Basis.nullable(),
  /** How many applies had started on the state. */
  starts: z.int(),
  at: z.number(),
  /** False from when an apply's turn comes until a look that began after that. */
  fresh: z.boolean(),
  /** From the last look that worked. */
  outputs: StateOutputs,
  /** The last that each `listed` output was seen to hold. Removed targets need it after their upstream has dropped it. */
  lists: z.record(z.string(), z.array(z.string())),
  /** `passing` when it only waits for outputs from further upstream. */
  failure: z.object({ passing: z.boolean(), blockers: z.array(Blocker) }).nullable(),
});
export type OutputsRun = z.infer<typeof OutputsRun>;

export function hashOf(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 32);
}

export function basisOf(record: PullRequestRecord, repoRecord: RepositoryRecord, { state, links }: Stack): Basis {
  const { generation } = stateEntry(repoRecord, state);
  return { revision: record.revision?.serial ?? 0, generation, wanted: hashOf([links.exported, links.listed]) };
}

export function currentOutputsRun(
  record: PullRequestRecord,
  repoRecord: RepositoryRecord,
  upstream: Stack,
): OutputsRun | undefined {
  const outputsRun = record.readings[upstream.state];
  return isDeepStrictEqual(outputsRun?.basis, basisOf(record, repoRecord, upstream)) ? outputsRun : undefined;
}

/** Covers just the outputs that are read, as they were last seen, so that a change to any other voids nothing. */
export function upstreamHash({ readings }: PullRequestRecord, reads: Links["reads"]): string {
  if (reads.length === 0) return "";
  return hashOf(
    reads.map(({ state, outputs }) => {
      const seen = readings[state]?.outputs ?? {};
      return [state, (outputs ?? Object.keys(seen)).toSorted().map((name) => [name, seen[name]?.hash])];
    }),
  );
}

/** What has to stay the same for a stack to count as applied. A destroy is done whatever its upstreams do next. */
export function appliedDigest({ digest, removed }: Stack, upstream: string): string {
  return removed || upstream === "" ? digest : `${digest}:${upstream}`;
}

export function listsOf({ readings }: PullRequestRecord): DiscoveryRequest["lists"] {
  return Object.entries(readings).flatMap(([state, { lists }]) =>
    Object.entries(lists).map(([output, names]) => ({ state, output, names })),
  );
}

export function hasList({ readings }: PullRequestRecord, { states, output }: OutputRef): boolean {
  return states.every((state) => Object.hasOwn(readings[state]?.lists ?? {}, output));
}

export function readsAny(outputs: readonly string[] | null, changed: readonly string[] | "all"): boolean {
  return changed === "all" || changed.some((name) => outputs?.includes(name) ?? true);
}
