import { SettingsRefused, startWorker, type RunningWorker } from "../../../worker/worker.ts";
import { workerSettings, type Environment } from "../../config/environment/environment.ts";
import { exitSoon, stopRequested } from "../shared/signals.ts";
import { runService } from "./service.ts";

export function runWorker(
  options: { concurrency: number; pool?: string },
  environment: Environment = process.env,
): Promise<number> {
  return runService("worker", async (log) => {
    const settings = workerSettings(environment);
    if (!settings.ok) return settings.problems;
    let worker: RunningWorker | undefined;
    const stopping = stopRequested(() => worker?.interrupt());
    try {
      worker = await startWorker(settings.value, { ...options, log });
    } catch (error) {
      if (error instanceof SettingsRefused) return error.problems;
      throw error;
    }
    await stopping;
    log.info("Stopping once running applies have ended. Another signal interrupts them gracefully.");
    await worker.drain();
    exitSoon();
    return 0;
  });
}
