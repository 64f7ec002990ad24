import { SettingsRefused, startWorker, type RunningWorker } from "../../../worker/worker.ts";
import { databasePaths, takeEnvironment } from "../../config/environment/database-address.ts";
import { strayKey, workerSettings, type Environment } from "../../config/environment/environment.ts";
import { exitSoon, stopRequested } from "../shared/signals.ts";
import { runService } from "./service.ts";

/** `mustStop` ends it as a signal does. */
export function runWorker(
  options: { concurrency: number; pool?: string },
  environment: Environment = takeEnvironment(),
  mustStop: Promise<unknown> = new Promise(() => {}),
): Promise<number> {
  return runService("worker", async (log) => {
    const settings = workerSettings(environment);
    if (!settings.ok) return settings.problems;
    const stray = strayKey(environment);
    if (stray !== undefined) log.error(`${stray.summary} ${stray.remedy}`);
    let worker: RunningWorker | undefined;
    const stopping = stopRequested(() => worker?.interrupt());
    try {
      worker = await startWorker({ ...settings.value, databasePaths: databasePaths(environment) }, { ...options, log });
    } catch (error) {
      if (error instanceof SettingsRefused) return error.problems;
      throw error;
    }
    await Promise.race([stopping, mustStop]);
    log.info("Stopping once running applies have ended. Another signal interrupts them gracefully.");
    await worker.drain();
    exitSoon();
    return 0;
  });
}
