import { isLocalSource } from "../../domain/stacks/engine.ts";
import { denial, type Denial } from "../../protocol/runs/denials.ts";
import type { EnginePinReply, EnginePinRequest } from "../../protocol/runs/engine-pins.ts";
import { heldRun } from "../runs/leased-run.ts";
import { logAbout, type Services } from "../services.ts";
import type { Worker } from "../worker-tokens/worker.ts";
import { EnginePins } from "./pins.ts";

/** A worker can pin only the release that a run of its own is to use. */
export async function pinEngine(
  services: Services,
  request: EnginePinRequest,
  worker: Worker,
): Promise<EnginePinReply | Denial> {
  const { ticket, version, platform } = request;
  const task = (await heldRun(services, worker, request))?.run.task;
  const engine = task?.kind === "discover" ? undefined : task?.stack.settings.engine;
  if (engine === undefined || isLocalSource(engine.source) || (engine.version ?? version) !== version)
    return denial("not-yours");
  const sha256 = await new EnginePins(services.database).pin(engine, request);
  if (sha256 !== request.sha256) {
    const facts = {
      runId: ticket.runId,
      engine: engine.source,
      version,
      platform,
      pinned: sha256,
      found: request.sha256,
    };
    (await logAbout(services, ticket.subject)).warn(
      facts,
      "A worker has an engine's release with other bytes than are pinned.",
    );
  }
  return { sha256 };
}
