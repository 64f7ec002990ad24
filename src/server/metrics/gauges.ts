import { Gauge, Registry } from "prom-client";
import { Hold } from "../../domain/holds/repository-record.ts";
import { RUN_KINDS } from "../../domain/runs/activity.ts";
import { readQueue, type QueueState } from "../queries/queue.ts";
import type { Services } from "../services.ts";

type Define = (name: string, help: string, ...labelNames: string[]) => Gauge;

function queueGauges(gauge: Define, { runs, pools }: QueueState, now: number): void {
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

function workerGauges(gauge: Define, { workers, pools }: QueueState): void {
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

/** What Redis says now, which is the same from every server. The registry is new, so no series outlives its cause. */
export async function readGauges(services: Services): Promise<Registry> {
  const { store, meters } = services;
  const [registry, now] = [new Registry(), Date.now()];
  const gauge: Define = (name, help, ...labelNames) => new Gauge({ name, help, labelNames, registers: [registry] });
  const [queue, holds, pulls, repositories] = await Promise.all([
    readQueue(services, now),
    store.activity.holdStatuses(),
    store.activity.blockers(),
    store.repositories.all(),
  ]);
  queueGauges(gauge, queue, now);
  workerGauges(gauge, queue);
  for (const pool of queue.pools) meters.expectPool(pool);

  const held = gauge("planlock_holds", "States that a pull request holds.", "status");
  for (const status of Hold.shape.status.options) held.set({ status }, holds.filter((each) => each === status).length);
  gauge("planlock_open_pull_requests", "Open pull requests.").set(pulls.length);
  const blockers = gauge("planlock_blockers", "Blockers that open pull requests show.", "code");
  for (const [code, count] of pulls.flatMap((counts) => Object.entries(counts))) blockers.inc({ code }, count);

  const pause = gauge(
    "planlock_github_pause_seconds",
    "What is left of a pause that GitHub asked for.",
    "installation",
  );
  await Promise.all(
    [...new Set(repositories.map(({ installationId }) => String(installationId)))].map(async (installation) =>
      pause.set({ installation }, (await services.pauses.pauseLeft(installation)) / 1000),
    ),
  );
  return registry;
}
