import type { ActiveRun } from "../../domain/runs/activity.ts";
import { DEFAULT_POOL } from "../../domain/stacks/pool.ts";
import type { Subject } from "../../domain/subjects/subject.ts";
import type { WorkerRecord } from "../../protocol/queue/workers.ts";
import type { Services } from "../services.ts";

export interface QueueState {
  runs: (ActiveRun & { subject: Subject })[];
  workers: WorkerRecord[];
  /** The default pool, and every one that has a run or a worker. */
  pools: string[];
}

/** The runs and workers of the whole installation. */
export async function readQueue({ store, runs: queue }: Services, now: number): Promise<QueueState> {
  const runs = await store.activity.runs(now);
  const workers = await queue.workers();
  return { runs, workers, pools: [...new Set([DEFAULT_POOL, ...[...runs, ...workers].map(({ pool }) => pool)])] };
}
