import { Gauge, Registry } from "prom-client";
import { Hold } from "../../domain/holds/repository-record.ts";
import { RUN_KINDS, type ActiveRun } from "../../domain/runs/activity.ts";
import { DEFAULT_POOL } from "../../domain/stacks/pool.ts";
import { messageOf } from "../../domain/text/text.ts";
import type { WorkerRecord } from "../../protocol/queue/workers.ts";
import { databaseBytes } from "../database/size.ts";
import { within } from "../deadline.ts";
import type { Services } from "../services.ts";

/** For each of a scrape's two steps, so that it ends well inside Prometheus's default timeout of 10 s. */
const READ_WITHIN_MS = 3500;

type Define = (name: string, help: string, ...labelNames: string[]) => Gauge;

function queueGauges(gauge: Define, runs: readonly ActiveRun[], pools: readonly string[], now: number): void {
  const counts = {
    queued: gauge("planlock_queue_depth", "Runs that wait for a worker.", "pool", "kind"),
    delayed: gauge("planlock_runs_delayed", "Runs that wait to be tried again.", "pool", "kind"),
    running: gauge("planlock_runs_running", "Runs that a worker has.", "pool", "kind"),
  };
  const age = gauge("planlock_queue_age_seconds", "How long the oldest queued run has waited.", "pool", "kind");
  for (const pool of pools) {
    for (const kind of RUN_KINDS) {
      let oldest = now;
      for (const count of Object.values(counts)) count.set({ pool, kind }, 0);
      for (const { phase, since } of runs.filter((run) => run.pool === pool && run.kind === kind)) {
        counts[phase].inc({ pool, kind });
        if (phase === "queued") oldest = Math.min(oldest, since);
      }
      age.set({ pool, kind }, (now - oldest) / 1000);
    }
  }
}

function workerGauges(gauge: Define, workers: readonly WorkerRecord[], pools: readonly string[]): void {
  const count = gauge("planlock_workers", "Workers that were heard from within their lease.", "pool", "standing");
  const slots = gauge("planlock_worker_slots", "How many runs the serving workers take at a time.", "pool");
  for (const pool of pools) {
    count.set({ pool, standing: "serving" }, 0);
    slots.set({ pool }, 0);
  }
  for (const { pool, status, concurrency } of workers) {
    count.inc({ pool, standing: status });
    if (status === "serving") slots.inc({ pool }, concurrency);
  }
}

async function readRecords({ store, database }: Services, now: number) {
  const [runs, holds, pulls, repositories, bytes] = await Promise.all([
    store.activity.runs(now),
    store.activity.holdStatuses(),
    store.activity.blockers(),
    store.repositories.all(),
    databaseBytes(database),
  ]);
  const installations = [...new Set(repositories.map(({ installationId }) => String(installationId)))];
  return { runs, holds, pulls, installations, bytes };
}

function recordGauges(gauge: Define, { holds, pulls, bytes }: Awaited<ReturnType<typeof readRecords>>): void {
  gauge("planlock_database_size_bytes", "What the database takes on its disk.").set(bytes);
  const held = gauge("planlock_holds", "States that a pull request holds.", "status");
  for (const status of Hold.shape.status.options) held.set({ status }, holds.filter((each) => each === status).length);
  gauge("planlock_open_pull_requests", "Open pull requests.").set(pulls.length);
  const blockers = gauge("planlock_blockers", "Blockers that open pull requests show.", "code");
  for (const [code, count] of pulls.flatMap((counts) => Object.entries(counts))) blockers.inc({ code }, count);
}

/**
 * What the database and Redis say now, which is the same from every server. The registry is new, so no series outlives
 * its cause. A store that is away has its series left out: zeros would say that all is well.
 */
export async function readGauges(services: Services, isPrepared: boolean): Promise<Registry> {
  const { health, runs: queue, pauses, meters, log } = services;
  const [registry, now] = [new Registry(), Date.now()];
  const gauge: Define = (name, help, ...labelNames) => new Gauge({ name, help, labelNames, registers: [registry] });
  const unlessAway = <Value>(reading: Promise<Value>): Promise<Value | undefined> =>
    within(READ_WITHIN_MS, reading).catch((error: unknown) => {
      log.debug({ reason: messageOf(error) }, "Some metrics could not be read.");
      return undefined;
    });
  const [records, trouble, workers] = await Promise.all([
    isPrepared ? unlessAway(readRecords(services, now)) : undefined,
    isPrepared ? health.check() : undefined,
    unlessAway(queue.workers()),
  ]);
  const works = records !== undefined && trouble === undefined;
  gauge("planlock_database_up", "Whether this server can read and write the records.").set(Number(works));
  gauge("planlock_redis_up", "Whether Redis answers this server.").set(Number(workers !== undefined));

  const inUse = [...(records?.runs ?? []), ...(workers ?? [])];
  const pools = [...new Set([DEFAULT_POOL, ...inUse.map(({ pool }) => pool)])];
  for (const pool of pools) meters.expectPool(pool);
  if (workers !== undefined) workerGauges(gauge, workers, pools);
  if (records === undefined) return registry;
  queueGauges(gauge, records.runs, pools, now);
  recordGauges(gauge, records);
  if (workers === undefined) return registry;

  const help = "What is left of a pause that GitHub asked for.";
  const pause = gauge("planlock_github_pause_seconds", help, "installation");
  const left = await unlessAway(Promise.all(records.installations.map((id) => pauses.pauseLeft(id))));
  for (const [index, installation] of records.installations.entries())
    if (left?.[index] !== undefined) pause.set({ installation }, left[index] / 1000);
  return registry;
}
