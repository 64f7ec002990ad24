import { isDeepStrictEqual } from "node:util";
import type { DiscoveryRequest } from "../stacks/discovery.ts";
import type { PullRequestRecord } from "../pulls/pull-request-record.ts";
import { stateEntry, type RepositoryRecord } from "../holds/repository-record.ts";
import type { Links, OutputRef } from "../stacks/links.ts";
import type { Basis, OutputsRun } from "./outputs.ts";
import type { Stack } from "../stacks/stack.ts";
import { hashOf } from "../collections/hash.ts";
import type { StackOrList } from "../stacks/target-list.ts";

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
export function appliedDigest({ digest, removed }: StackOrList, upstream: string): string {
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
