import type { Logger } from "pino";
import { Artifacts } from "../src/bundles/artifacts.ts";
import type { WorkerSettings } from "../src/config/environment.ts";
import { readOperatorSettings } from "../src/config/operator.ts";
import type { Problem } from "../src/core/problem.ts";
import { messageOf } from "../src/core/text.ts";
import { connectRedis } from "../src/queue/connection.ts";
import { Consumer } from "./consumer.ts";
import { Outbox } from "./delivery/outbox.ts";
import { ServerClient } from "./delivery/server-client.ts";
import { Spool } from "./delivery/spool.ts";
import { Sources } from "./discovery/sources.ts";
import type { Host } from "./engines/environment.ts";
import { type Chore, removeLeftovers, repeat, salvageInto } from "./housekeeping.ts";
import { retryDelayMs } from "./jobs/run.ts";
import { Runner } from "./jobs/runner.ts";
import { waitAtMost } from "./waiting.ts";
import { GitCache } from "./workspace/git-cache.ts";
import { Leftovers } from "./workspace/leftovers.ts";

const PRUNE_EVERY_MS = 3_600_000;
const LAST_DELIVERY_MS = 5000;

export class SettingsRefused extends Error {
  readonly problems: Problem[];

  constructor(problems: Problem[]) {
    super(problems.map(({ summary }) => summary).join(" "));
    this.problems = problems;
  }
}

export interface RunningWorker {
  /**
   * Takes no new job, hands plans and discoveries back, and lets a started apply finish. Resolves when every
   * result is delivered or in the outbox, and the worker holds nothing open.
   */
  drain(): Promise<void>;
  /** Interrupts started applies too, once and gracefully. */
  interrupt(): void;
}

export async function startWorker(
  settings: WorkerSettings,
  { concurrency, log }: { concurrency: number; log: Logger },
): Promise<RunningWorker> {
  const { keys, leaseMs, dataDir } = settings;
  const operator = await readOperatorSettings(settings.operatorFile);
  if (!operator.ok) throw new SettingsRefused(operator.problems);
  const spool = new Spool(dataDir, keys);
  await spool.prepare().catch((error: unknown) => {
    const summary = `The data directory cannot be used: ${messageOf(error)}`;
    throw new SettingsRefused([
      { summary, remedy: "Set `PLANLOCK_DATA_DIR` to a directory that this user can write." },
    ]);
  });

  const redis = connectRedis(settings.redisUrl, log);
  const artifacts = new Artifacts(redis, keys);
  const server = new ServerClient(settings.serverUrl, keys, log);
  const outbox = new Outbox(spool, artifacts, server, log);
  const git = new GitCache(dataDir);
  const leftovers = new Leftovers(keys, salvageInto(spool, log));
  const host: Host = { kind: "worker", environment: process.env, operator: operator.value };
  const runner = new Runner(
    { keys, leaseMs, host, git, sources: new Sources(), artifacts, server, leftovers },
    outbox,
    log,
  );
  const consumer = new Consumer(settings, concurrency, runner, log);

  // A parcel that is newer than this is most likely being delivered by the worker that wrote it.
  const startedAt = Date.now();
  const adoptBefore = (): number => Math.max(startedAt, Date.now() - leaseMs / 3);
  const chores: Chore[] = [
    { name: "outbox", everyMs: retryDelayMs(leaseMs), work: () => outbox.flush(adoptBefore()) },
    { name: "run directories", everyMs: leaseMs, work: () => removeLeftovers(leftovers, log) },
    { name: "git cache", everyMs: PRUNE_EVERY_MS, work: () => git.prune(Date.now()) },
  ];
  const stopped = new AbortController();
  const housekeeping = Promise.all(chores.map((chore) => repeat(chore, log, stopped.signal)));
  log.info({ concurrency }, "The worker is taking runs.");

  async function drain(): Promise<void> {
    const consumed = consumer.stop();
    runner.interruptAll("draining");
    await consumed;
    stopped.abort();
    await waitAtMost(
      LAST_DELIVERY_MS,
      housekeeping.then(() => outbox.flush(adoptBefore())),
    );
    server.close();
    redis.disconnect();
    if (outbox.undelivered > 0) {
      log.warn(
        { results: outbox.undelivered },
        "Results stay in the outbox until a worker runs with this PLANLOCK_DATA_DIR.",
      );
    }
  }

  let draining: Promise<void> | undefined;
  return {
    drain: () => (draining ??= drain()),
    interrupt: () => runner.interruptAll("halting"),
  };
}
