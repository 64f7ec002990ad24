import type { Heartbeats } from "../../domain/runs/leases.ts";
import { isRunning } from "../../domain/runs/run.ts";
import type { Subject } from "../../domain/subjects/subject.ts";
import type { Services } from "../services.ts";

/** What has been heard of a subject's runs. */
export async function heartbeatsOf({ store, runs, settings }: Services, subject: Subject): Promise<Heartbeats> {
  const record = await store.records.record(subject);
  const alive = await store.heartbeats.alive(record);
  const silent = record.runs.filter((run) => isRunning(run) && !alive.has(run.id)).map(({ id }) => id);
  return { alive, refused: await runs.refusedResults(silent), leaseMs: settings.leaseMs };
}
