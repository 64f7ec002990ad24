import { isRunning, type Run } from "../../domain/runs/run.ts";
import { within } from "../deadline.ts";
import type { Services } from "../services.ts";

type LogServices = Pick<Services, "artifacts" | "operator">;

/** A Redis that hangs holds nothing up for longer. */
const COPY_WITHIN_MS = 2000;

/** Never fails: the lines stay in Redis for a day, and each sweep tries an apply's again. */
export function keepPartialLog({ artifacts }: LogServices, runId: string, ttlMs: number): Promise<void> {
  return within(COPY_WITHIN_MS, artifacts.keepPartialLog(runId, ttlMs)).catch(() => {});
}

/** For the runs that one transition gave up because their workers were silent. Their whole logs may never come. */
export async function keepLogsOfLostRuns(
  services: LogServices,
  before: readonly Run[],
  after: readonly Run[],
): Promise<void> {
  const { logsMs, evidenceMs } = services.operator.retention;
  const silent = before.filter((run) => isRunning(run) && run.silentSince !== null);
  const lost = silent.filter(({ id }) => !after.some((run) => run.id === id && isRunning(run)));
  await Promise.all(
    lost.map(({ id, phase }) => keepPartialLog(services, id, Math.max(logsMs, phase === "started" ? evidenceMs : 0))),
  );
}
