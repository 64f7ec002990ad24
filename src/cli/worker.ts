import { SettingsRefused, startWorker, type RunningWorker } from "../../worker/worker.ts";
import { workerSettings, type Environment } from "../config/environment.ts";
import { createLog, exitSoon, stopRequested } from "./lifetime.ts";
import { refuse } from "./problems.ts";

export async function runWorker(
  options: { concurrency: number; pool?: string },
  environment: Environment = process.env,
): Promise<number> {
  const settings = workerSettings(environment);
  if (!settings.ok) return refuse(settings.problems);
  const log = createLog("worker");
  let worker: RunningWorker | undefined;
  const stopping = stopRequested(() => worker?.interrupt());
  try {
    worker = await startWorker(settings.value, { ...options, log });
  } catch (error) {
    if (error instanceof SettingsRefused) return refuse(error.problems);
    throw error;
  }
  await stopping;
  log.info("Stopping once running applies have ended. Another signal interrupts them gracefully.");
  await worker.drain();
  exitSoon();
  return 0;
}
