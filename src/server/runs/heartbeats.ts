import type { Heartbeats } from "../../domain/runs/leases.ts";
import { isRunning } from "../../domain/runs/run.ts";
import type { Subject } from "../../domain/subjects/subject.ts";
import type { Services } from "../services.ts";

/**
 * What has been heard of a subject's runs. No heartbeat can be stored while the database or the server is away, so a
 * run counts as silent only after a whole lease in which this server has seen the database work.
 */
export async function heartbeatsOf({ store, runs, health, settings }: Services, subject: Subject): Promise<Heartbeats> {
  const record = await store.records.record(subject);
  const running = record.runs.filter(isRunning).map(({ id }) => id);
  const heard = await store.heartbeats.alive(record);
  const alive = health.hasWorkedFor(settings.leaseMs) ? heard : new Set(running);
  const silent = running.filter((id) => !alive.has(id));
  return { alive, refused: await runs.refusedResults(silent), leaseMs: settings.leaseMs };
}
