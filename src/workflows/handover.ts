import { setTimeout as sleep } from "node:timers/promises";
import type { Docket } from "../core/docket.ts";
import { DEFAULT_POOL } from "../core/stack.ts";
import type { Subject } from "../core/subject.ts";
import { MAX_HANDOVER_MS } from "../protocol/runs.ts";
import { FIRST_PLAN_PRIORITY, offerRuns } from "./offers.ts";
import type { Services } from "./services.ts";

const LOOK_MS = 10;

/** A pass either takes a discovery up or queues another. */
function awaitsPass({ outdatedSince, runs }: Docket): boolean {
  return outdatedSince !== null && !runs.some(({ task }) => task.kind === "discover");
}

/**
 * A worker keeps a discovery's slot until its result is answered. So the answer waits until the plans that follow are
 * queued, if another's plan would otherwise take the slot and leave them to wait for a second one.
 */
export async function handOver(services: Services, subject: Subject, startPass: () => void): Promise<void> {
  const next = await services.runs.nextPriority(DEFAULT_POOL);
  if (next === undefined || next < FIRST_PLAN_PRIORITY) return;
  startPass();
  for (const deadline = Date.now() + MAX_HANDOVER_MS; Date.now() < deadline; await sleep(LOOK_MS)) {
    const docket = await services.store.records.docket(subject);
    if (awaitsPass(docket)) continue;
    // The pass saves its runs before it offers them.
    await offerRuns(services, subject, docket);
    return;
  }
}
