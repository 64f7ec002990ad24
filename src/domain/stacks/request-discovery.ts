import type { DiscoveryRequest } from "./discovery.ts";
import { dropRuns, queueRun, type Draft } from "../subjects/draft.ts";
import type { Run } from "../runs/run.ts";
import { answers, discoveryFor } from "../pulls/rule-context.ts";

/** Keeps exactly one discovery going while the stored one does not answer `request`. */
export function requestDiscovery(draft: Draft, request: DiscoveryRequest): void {
  const { record } = draft;
  const revision = record.revision?.serial ?? 0;
  const needed = discoveryFor(record, request).kind === "pending";
  const serves = ({ task }: Run): boolean =>
    needed && task.kind === "discover" && task.revision === revision && answers(task.request, request);
  dropRuns(draft, (run) => run.task.kind === "discover" && !serves(run));
  record.outdatedSince = needed ? (record.outdatedSince ?? draft.now) : null;
  if (needed && !record.runs.some(serves)) queueRun(draft, { kind: "discover", request, revision });
}
