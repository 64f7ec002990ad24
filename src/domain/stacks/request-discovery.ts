import { isDeepStrictEqual } from "node:util";
import type { BlockerMessage } from "../blockers/blocker.ts";
import type { Run } from "../runs/run.ts";
import { dropRuns, queueRun, type Draft } from "../subjects/draft.ts";
import type { SubjectKind } from "../subjects/subject.ts";
import { revisionOf, type SubjectRecord } from "../subjects/subject-record.ts";
import type { DiscoveryRequest, Discovery } from "./discovery.ts";

export type DiscoveryStatus =
  | { kind: "pending" }
  | { kind: "failed"; blockers: BlockerMessage[] }
  | { kind: "found"; found: Discovery };

/**
 * Whether the answer to `asked` also answers `wanted`. A hold is only taken on a stack that discovery has found, so a
 * new hold changes no answer, but a released one may.
 */
function answers(asked: DiscoveryRequest, wanted: DiscoveryRequest): boolean {
  const held = new Set(wanted.held.map(({ state }) => state));
  return (
    isDeepStrictEqual({ ...asked, held: [], since: null }, { ...wanted, held: [], since: null }) &&
    asked.held.every(({ state }) => held.has(state))
  );
}

export function discoveryFor(record: SubjectRecord, wanted: DiscoveryRequest): DiscoveryStatus {
  const { discovery } = record;
  const current = discovery !== null && discovery.revision === revisionOf(record);
  return current && answers(discovery.request, wanted) ? discovery.result : { kind: "pending" };
}

/** Keeps exactly one discovery going while the stored one does not answer `request`. */
export function requestDiscovery(draft: Draft<SubjectKind>, request: DiscoveryRequest): void {
  const { record } = draft;
  const revision = revisionOf(record);
  const needed = discoveryFor(record, request).kind === "pending";
  const serves = ({ task }: Run): boolean =>
    needed && task.kind === "discover" && task.revision === revision && answers(task.request, request);
  dropRuns(draft, (run) => run.task.kind === "discover" && !serves(run));
  record.outdatedSince = needed ? (record.outdatedSince ?? draft.now) : null;
  if (needed && !record.runs.some(serves)) queueRun(draft, { kind: "discover", request, revision });
}
