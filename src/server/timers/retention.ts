import { messageOf } from "../../domain/text/text.ts";
import { isStoredElsewhere } from "../../protocol/artifacts/artifact-store.ts";
import { ArtifactUnreadable } from "../../protocol/artifacts/artifacts.ts";
import { LIVE_LOG_MS } from "../../protocol/artifacts/live-logs.ts";
import { keepPartialLog } from "../blobs/partial-logs.ts";
import type { Services } from "../services.ts";

type RetentionServices = Pick<Services, "store" | "artifacts" | "operator" | "log">;

/** Keeps the logs that evidence needs for longer. A missing log is tried again for as long as evidence is kept. */
export async function keepEvidenceLogs(
  { store, artifacts, operator, log }: RetentionServices,
  now: number,
): Promise<void> {
  for (const pending of await store.pendingLogs.all()) {
    const leftMs = pending.since + operator.retention.evidenceMs - now;
    try {
      if (leftMs <= 0 || (await artifacts.keepLog(pending.runId, leftMs))) await store.pendingLogs.remove(pending);
      else if (now - pending.since < LIVE_LOG_MS) await keepPartialLog({ artifacts, operator }, pending.runId, leftMs);
    } catch (error) {
      log.warn({ runId: pending.runId, reason: messageOf(error) }, "A log could not be kept as evidence.");
      if (!(error instanceof ArtifactUnreadable) && !isStoredElsewhere(error)) return;
    }
  }
}
