import type { DiscoveryRequest } from "../../src/domain/stacks/discovery.ts";
import type { Outcome } from "../../src/domain/runs/outcome.ts";
import type { DiscoveryProcesses } from "../discovery-process/processes.ts";
import type { Run } from "../runs/run.ts";

/** Has `discover` done in a process of its own. Passing a limit there fails the run for good. */
export async function discoverApart(
  request: DiscoveryRequest,
  { remote, modules, log, interruption }: Run,
  processes: DiscoveryProcesses,
): Promise<Outcome> {
  const found = await processes.run(
    { kind: "discover", input: { request, remote, modules } },
    interruption.signal,
    log,
  );
  return found.ok ? found.value : { kind: "failed", problems: found.problems };
}
