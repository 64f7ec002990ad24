import type { DiscoveryRequest } from "./discovery.ts";
import { dropRuns, queueRun, type Draft } from "../pulls/draft.ts";
import type { Run } from "../runs/run.ts";
import { answers, findingsFor } from "../pulls/rule-context.ts";

/** Keeps exactly one discovery going while the stored one does not answer `request`. */
export function wantDiscovery(draft: Draft, request: DiscoveryRequest): void {
  const { docket } = draft;
  const revision = docket.revision?.serial ?? 0;
  const needed = findingsFor(docket, request).kind === "pending";
  const serves = ({ task }: Run): boolean =>
    needed && task.kind === "discover" && task.revision === revision && answers(task.request, request);
  dropRuns(draft, (run) => run.task.kind === "discover" && !serves(run));
  docket.outdatedSince = needed ? (docket.outdatedSince ?? draft.now) : null;
  if (needed && !docket.runs.some(serves)) queueRun(draft, { kind: "discover", request, revision });
}
