import { isDeepStrictEqual } from "node:util";
import { hashOf } from "../collections/hash.ts";
import { stateEntry } from "../holds/repository-record.ts";
import type { DiscoveryRequest } from "../stacks/discovery.ts";
import type { Links, OutputRef } from "../stacks/links.ts";
import type { Stack } from "../stacks/stack.ts";
import type { StackOrList } from "../stacks/target-list.ts";
import { revisionOf, type PlanningRecord, type BothRecords, type PlanningKind } from "../subjects/subject-record.ts";
import type { Basis, OutputsRun } from "./outputs.ts";

/** What was last seen of each upstream's outputs, by its state. */
export interface OutputsRecord {
  outputsRuns: Readonly<Record<string, Pick<OutputsRun, "outputs" | "lists" | "failure">>>;
}

export function basisOf({ record, repoRecord }: BothRecords<PlanningKind>, { state, links }: Stack): Basis {
  const { generation } = stateEntry(repoRecord, state);
  return { revision: revisionOf(record), generation, wanted: hashOf([links.exported, links.listed]) };
}

/** Whether the record holds a current outputs run of the upstream. */
export function isRead(records: BothRecords<PlanningKind>, upstream: Stack): boolean {
  return isDeepStrictEqual(records.record.outputsRuns[upstream.state]?.basis, basisOf(records, upstream));
}

/** Hashes only the outputs that the stack reads, as last seen, so that a change to any other output voids no plan. */
export function upstreamHash({ outputsRuns }: OutputsRecord, reads: Links["reads"]): string {
  if (reads.length === 0) return "";
  return hashOf(
    reads.map(({ state, outputs }) => {
      const seen = outputsRuns[state]?.outputs ?? {};
      return [state, (outputs ?? Object.keys(seen)).toSorted().map((name) => [name, seen[name]?.hash])];
    }),
  );
}

/** What has to stay the same for a stack to count as applied. A destroy is done whatever its upstreams do next. */
export function appliedDigest({ digest, removed }: StackOrList, upstream: string): string {
  return removed || upstream === "" ? digest : `${digest}:${upstream}`;
}

export function listsOf({ outputsRuns }: PlanningRecord): DiscoveryRequest["lists"] {
  return Object.entries(outputsRuns).flatMap(([state, { lists }]) =>
    Object.entries(lists).map(([output, names]) => ({ state, output, names })),
  );
}

export function hasList({ outputsRuns }: OutputsRecord, { states, output }: OutputRef): boolean {
  return states.every((state) => Object.hasOwn(outputsRuns[state]?.lists ?? {}, output));
}

export function readsAny(outputs: readonly string[] | null, changed: readonly string[] | "all"): boolean {
  return changed === "all" || changed.some((name) => outputs?.includes(name) ?? true);
}
