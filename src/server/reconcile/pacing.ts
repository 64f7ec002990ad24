import { setTimeout as sleep } from "node:timers/promises";

const SAMPLE_MS = 10;
const MAX_UTILIZATION = 0.35;
/** A reconcile starts after this many samples anyway, so that a server which is always busy still makes progress. */
const MAX_SAMPLES = 50;

/**
 * Node accepts one connection in each turn of its event loop, so reconciles that fill the loop would leave webhooks
 * unanswered until GitHub gave them up.
 */
export async function untilThereIsTime(isReconciling: () => boolean): Promise<void> {
  for (let samples = 0; isReconciling() && samples < MAX_SAMPLES; samples++) {
    const since = performance.eventLoopUtilization();
    await sleep(SAMPLE_MS);
    if (performance.eventLoopUtilization(since).utilization < MAX_UTILIZATION) break;
  }
}
