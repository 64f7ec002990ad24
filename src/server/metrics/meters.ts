import { Counter, Gauge, Histogram, Registry } from "prom-client";
import { RUN_KINDS } from "../../domain/runs/activity.ts";
import type { Outcome } from "../../domain/runs/outcome.ts";
import { isRunning, poolOf, type Run } from "../../domain/runs/run.ts";
import { DEFAULT_POOL } from "../../domain/stacks/pool.ts";
import type { Usage } from "../github/client/usage.ts";

const RUN_BUCKETS = [0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];
const APPLY_OUTCOMES = ["applied", "apply-failed", "apply-unknown", "lost"] as const;
const WEBHOOK_RESULTS = ["accepted", "bad-signature", "malformed", "failed"] as const;
const RECONCILE_RESULTS = ["done", "failed"] as const;

/** What this server has itself seen since it started. Each event is seen by one server, so these add up. */
export class Meters {
  readonly registry = new Registry();
  readonly #limits = new Map<string, { installation: number } & NonNullable<Usage["limit"]>>();

  readonly #runs = this.#counter("planlock_runs_total", "Runs that ended.", ["pool", "kind", "outcome"]);
  readonly #durations = this.#histogram(
    "planlock_run_duration_seconds",
    "Time from a run's claim to its result.",
    ["pool", "kind"],
    RUN_BUCKETS,
  );
  readonly #waits = this.#histogram(
    "planlock_run_wait_seconds",
    "Time that a run waited for a worker.",
    ["pool", "kind"],
    RUN_BUCKETS,
  );
  readonly #webhooks = this.#counter("planlock_webhooks_total", "Webhooks that were answered.", ["result"]);
  readonly #webhookTimes = this.#histogram(
    "planlock_webhook_duration_seconds",
    "Time taken to answer a webhook.",
    [],
    [0.005, 0.025, 0.1, 0.25, 1, 4],
  );
  readonly #passes = this.#counter("planlock_passes_total", "Passes over a pull request or branch.", ["result"]);
  readonly #requests = this.#counter("planlock_github_requests_total", "Requests that GitHub answered.", [
    "installation",
    "kind",
    "status",
  ]);

  /** A series that first appears at 1 shows no increase, so those that alerts watch begin at 0. */
  constructor() {
    for (const result of WEBHOOK_RESULTS) this.#webhooks.inc({ result }, 0);
    for (const result of RECONCILE_RESULTS) this.#passes.inc({ result }, 0);
    this.expectPool(DEFAULT_POOL);
    // After its reset time a count is out of date. With the full limit here, another server's newer count is lower.
    this.#limitGauge("remaining", "Requests left in GitHub's hour, as this server last heard.", (limit) =>
      limit.resetAt <= Date.now() ? limit.limit : limit.remaining,
    );
    this.#limitGauge("requests", "Requests that GitHub allows in an hour.", ({ limit }) => limit);
    this.#limitGauge("reset_timestamp_seconds", "When GitHub's hour ends.", ({ resetAt }) => resetAt / 1000);
  }

  expectPool(pool: string): void {
    for (const outcome of APPLY_OUTCOMES) this.#runs.inc({ pool, kind: "apply", outcome }, 0);
    for (const kind of RUN_KINDS) this.#runs.inc({ pool, kind, outcome: "lost" }, 0);
  }

  /** Counts the runs that a saved transition claimed or gave up as lost. `reported` sent a result, so is not lost. */
  runsChanged(before: readonly Run[], after: readonly Run[], leaseMs: number, reported?: Run): void {
    if (before.length === 0) return;
    const [now, later] = [Date.now(), new Map(after.map((run) => [run.id, run]))];
    for (const run of before) {
      const next = later.get(run.id);
      const running = next !== undefined && isRunning(next);
      if (run.phase === "queued" && running)
        this.#waits.observe(labelsOf(run), Math.max(0, now - run.notBefore) / 1000);
      const silent = run.silentSince !== null && now - run.silentSince >= leaseMs;
      if (isRunning(run) && !running && silent && run.id !== reported?.id)
        this.#runs.inc({ ...labelsOf(run), outcome: "lost" });
    }
  }

  runReported(run: Run, outcome: Outcome["kind"]): void {
    this.#runs.inc({ ...labelsOf(run), outcome });
    if (run.claimedAt !== undefined)
      this.#durations.observe(labelsOf(run), Math.max(0, Date.now() - run.claimedAt) / 1000);
  }

  webhookAnswered(status: number, tookMs: number): void {
    const result = status < 300 ? "accepted" : status === 401 ? "bad-signature" : status < 500 ? "malformed" : "failed";
    this.#webhooks.inc({ result });
    this.#webhookTimes.observe(tookMs / 1000);
  }

  reconcileEnded(result: (typeof RECONCILE_RESULTS)[number]): void {
    this.#passes.inc({ result });
  }

  githubAnswered({ installationId: installation, kind, status, limit }: Usage): void {
    this.#requests.inc({ installation, kind, status });
    if (limit !== undefined) this.#limits.set(`${installation} ${limit.resource}`, { installation, ...limit });
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  #histogram(name: string, help: string, labelNames: string[], buckets: number[]): Histogram {
    return new Histogram({ name, help, labelNames, buckets, registers: [this.registry] });
  }

  #limitGauge(suffix: string, help: string, valueOf: (limit: NonNullable<Usage["limit"]>) => number): void {
    const gauge: Gauge = new Gauge({
      name: `planlock_github_rate_limit_${suffix}`,
      help,
      labelNames: ["installation", "resource"],
      registers: [this.registry],
      collect: () => {
        for (const limit of this.#limits.values())
          gauge.set({ installation: limit.installation, resource: limit.resource }, valueOf(limit));
      },
    });
  }
}

function labelsOf({ task }: Run): { pool: string; kind: string } {
  return { pool: poolOf(task), kind: task.kind };
}
