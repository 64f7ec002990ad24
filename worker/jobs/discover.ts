import type { DiscoveryRequest } from "../../src/domain/stacks/discovery.ts";
import type { ClaimedRun, Ending, WorkerServices } from "../runs/run.ts";

/** A discovery has no directory and no steps. It runs in a process of its own, and passing a limit there is final. */
export async function discover(
  request: DiscoveryRequest,
  { remote, modules, log, signal }: ClaimedRun,
  { discovery }: WorkerServices,
): Promise<Ending> {
  const found = await discovery.run({ kind: "discover", input: { request, remote, modules } }, signal, log);
  return { outcome: found.ok ? found.value : { kind: "failed", problems: found.problems } };
}
