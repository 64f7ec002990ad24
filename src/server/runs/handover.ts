import { setTimeout as sleep } from "node:timers/promises";
import type { PullRequestRecord } from "../../domain/pulls/pull-request-record.ts";
import { DEFAULT_POOL } from "../../domain/stacks/pool.ts";
import type { PullSubject } from "../../domain/subjects/subject.ts";
import { MAX_HANDOVER_MS } from "../../protocol/runs/messages.ts";
import type { Services } from "../services.ts";
import { FIRST_PLAN_PRIORITY, offerRuns } from "./offers.ts";

const POLL_MS = 10;

/**
 * Whether to keep a discovery's worker waiting. `next` is the priority of the run that would otherwise take its slot.
 * The wait is over once a reconcile has used the discovery, queued another one, or ended the record.
 */
export function handoverStep(
  { outdatedSince, runs, ending }: PullRequestRecord,
  next: number | undefined,
): "wait" | "offer" | "yield" {
  if (next === undefined || next < FIRST_PLAN_PRIORITY || ending !== null) return "yield";
  return outdatedSince === null || runs.some(({ task }) => task.kind === "discover") ? "offer" : "wait";
}

/**
 * A worker keeps a discovery's slot until its result is answered. So the answer waits until the runs that follow are
 * queued, for as long as a plan would otherwise take the slot and leave them to wait for a second one.
 */
export async function handOver(services: Services, subject: PullSubject, startReconcile: () => void): Promise<void> {
  const { store, runs } = services;
  const deadline = Date.now() + MAX_HANDOVER_MS;
  for (let polls = 0; Date.now() < deadline; polls++) {
    const [record, next] = await Promise.all([store.records.record(subject), runs.nextPriority(DEFAULT_POOL)]);
    const step = handoverStep(record, next);
    // The reconcile saves its runs before it offers them.
    if (step === "offer") await offerRuns(services, subject, record);
    if (step !== "wait") return;
    // The reconcile would otherwise start only after the worker has been answered.
    if (polls === 0) startReconcile();
    await sleep(POLL_MS);
  }
}
