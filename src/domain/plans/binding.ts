import { stateEntry } from "../holds/repository-record.ts";
import type { UpstreamValues, UpstreamStatus } from "../layers/upstream-status.ts";
import type { Binding } from "../runs/run.ts";
import type { Stack } from "../stacks/stack.ts";
import { revisionOf, type BothRecords, type PlanningKind } from "../subjects/subject-record.ts";

export function upstreamValuesOf(upstreamStatus: UpstreamStatus): UpstreamValues | undefined {
  if (upstreamStatus.kind === "ready") return upstreamStatus.values;
  return upstreamStatus.kind === "deferred" && typeof upstreamStatus.preview === "object"
    ? upstreamStatus.preview
    : undefined;
}

export function bindingOf(
  { record, repoRecord }: BothRecords<PlanningKind>,
  stack: Stack,
  upstreamStatus: UpstreamStatus,
): Binding {
  return {
    revision: revisionOf(record),
    digest: stack.digest,
    generation: stateEntry(repoRecord, stack.state).generation,
    upstream: upstreamValuesOf(upstreamStatus)?.upstream ?? null,
    deferred: upstreamStatus.kind === "deferred",
    policies: stack.rules.policies?.digest ?? null,
  };
}
