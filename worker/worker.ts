import { randomBytes } from "node:crypto";
import type { Logger } from "pino";
import type { WorkerSettings } from "../src/config/environment/environment.ts";
import { tokenCommand } from "../src/config/environment/worker-token.ts";
import { readOperatorSettings } from "../src/config/operator/operator.ts";
import type { Problem } from "../src/domain/text/problem.ts";
import { code, messageOf } from "../src/domain/text/text.ts";
import { RunArtifacts } from "../src/protocol/artifacts/run-artifacts.ts";
import { connectRedis } from "../src/protocol/queue/connection.ts";
import type { StorageAccess } from "../src/protocol/runs/messages.ts";
import { GitCache } from "./checkout/git-cache.ts";
import { SharedTrees } from "./checkout/shared-trees.ts";
import { Outbox } from "./delivery/outbox.ts";
import { RemoteBlobs } from "./delivery/remote-blobs.ts";
import { ServerClient } from "./delivery/server-client.ts";
import { Spool } from "./delivery/spool.ts";
import { DiscoveryProcesses } from "./discovery-process/processes.ts";
import { ToolsetBuilder } from "./engines/toolset-builder.ts";
import { faultName } from "./faults.ts";
import { type Chore, removeLeftovers, repeat, salvageInto } from "./housekeeping.ts";
import { networkLimitOf, protectRedis } from "./network/limit/services.ts";
import { RunNetwork } from "./network/run-network.ts";
import { PACKAGE_LIMITS } from "./packages/limits.ts";
import { Packages } from "./packages/packages.ts";
import { ProviderCache } from "./providers/provider-cache.ts";
import { Programs } from "./registration/programs.ts";
import { Registration } from "./registration/registration.ts";
import { Leftovers } from "./run-directory/leftovers.ts";
import { Consumer } from "./runs/consumer.ts";
import { retryDelayMs } from "./runs/run.ts";
import { Runner } from "./runs/runner.ts";
import { chooseSandbox } from "./sandbox/choose.ts";
import { hostPathsOf } from "./sandbox/host-paths.ts";
import { Secrets } from "./secrets/secrets.ts";
import { waitAtMost } from "./waiting.ts";

const PRUNE_EVERY_MS = 3_600_000;
const FIRST_HELLO_MS = 2000;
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

function refuseDirectory(what: string, setting: string): (error: unknown) => never {
  return (error) => {
    const remedy = `Set ${setting} to a directory that this user can write.`;
    throw new SettingsRefused([{ summary: `${what} cannot be used: ${messageOf(error)}`, remedy }]);
  };
}

export async function startWorker(
  settings: WorkerSettings,
  { concurrency, log, pool = settings.token.pool }: { concurrency: number; log: Logger; pool?: string | undefined },
): Promise<RunningWorker> {
  const { token, leaseMs, dataDir } = settings;
  if (pool !== token.pool) {
    const summary = `\`PLANLOCK_WORKER_TOKEN\` is for the pool ${code(token.pool)}, and \`--pool\` names ${code(pool)}.`;
    const remedy = `Leave \`--pool\` out, or use a token from ${code(tokenCommand(pool))}.`;
    throw new SettingsRefused([{ summary, remedy }]);
  }
  const operator = await readOperatorSettings(settings.operatorFile);
  if (!operator.ok) throw new SettingsRefused(operator.problems);
  const spool = new Spool(dataDir);
  await spool.prepare().catch(refuseDirectory("The data directory", "`PLANLOCK_DATA_DIR`"));
  const { pluginCacheDir } = operator.value;
  const providers = pluginCacheDir === null ? null : new ProviderCache(pluginCacheDir);
  await providers?.prepare().catch(refuseDirectory("`plugin_cache_dir`", "it"));
  const limit = networkLimitOf(operator.value);
  const chosen = await chooseSandbox(operator.value.sandbox, hostPathsOf(settings, operator.value, process.env), limit);
  if (!chosen.ok) {
    limit?.close();
    throw new SettingsRefused(chosen.problems);
  }
  const sandbox = chosen.value;
  if (sandbox.kind === "none") {
    log.warn("There is no sandbox: code in any pull request can read this worker's files, environment and secrets.");
  } else if (limit === undefined) {
    log.warn("Runs have no network limit: code in any pull request can reach this machine's cloud role and Redis.");
  }

  const redis = connectRedis(settings.redisUrl, log);
  if (limit !== undefined) protectRedis(limit, redis);
  const blobs = new RemoteBlobs(settings.serverUrl, token.text);
  const server = new ServerClient(settings.serverUrl, token, log);
  const outbox = new Outbox(spool, blobs, server, redis, log);
  const git = new GitCache(dataDir);
  // No apply runs in their directories, so nothing is ever sealed with this key.
  const trees = new SharedTrees([randomBytes(32)]);
  const leftovers = new Leftovers((note) => blobs.openNote(note), salvageInto(spool, log));
  const discovery = new DiscoveryProcesses(dataDir, operator.value.discovery);
  const network = new RunNetwork(process.env, limit, settings.serverUrl);
  const host = { kind: "worker" as const, environment: process.env, operator: operator.value, discovery, network };
  const secrets = new Secrets(operator.value.secrets, process.env);
  for (const warning of await secrets.warnings()) log.warn(warning);
  const packages = new Packages(dataDir, operator.value.packageHosts, PACKAGE_LIMITS, limit);
  const toolsets = new ToolsetBuilder(host, dataDir);
  const services = {
    leaseMs,
    host,
    sandbox,
    secrets,
    providers,
    git,
    trees,
    packages,
    toolsets,
    discovery,
    artifactsFor: (storage: StorageAccess) => new RunArtifacts(blobs, redis, storage),
    server,
    leftovers,
  };
  const runner = new Runner(services, outbox, log);
  const consumer = new Consumer(settings, { concurrency, pool }, runner, log);

  // A result that is newer than this is most likely being delivered by the worker that wrote it.
  const startedAt = Date.now();
  const adoptBefore = (): number => Math.max(startedAt, Date.now() - leaseMs / 3);
  const chores: Chore[] = [
    { name: "outbox", everyMs: retryDelayMs(leaseMs), work: () => outbox.flush(adoptBefore()) },
    { name: "run directories", everyMs: leaseMs, work: () => removeLeftovers(leftovers, log) },
    { name: "shared checkouts", everyMs: leaseMs, work: () => trees.prune(Date.now()) },
    { name: "discovery processes", everyMs: leaseMs, work: async () => discovery.prune(Date.now()) },
    { name: "git cache", everyMs: PRUNE_EVERY_MS, work: () => git.prune(Date.now()) },
    { name: "download cache", everyMs: PRUNE_EVERY_MS, work: () => toolsets.cache.prune(Date.now()) },
    { name: "provider cache", everyMs: PRUNE_EVERY_MS, work: async () => providers?.prune(Date.now()) },
  ];
  const stopped = new AbortController();
  const housekeeping = Promise.all(chores.map((chore) => repeat(chore, log, stopped.signal)));
  const serving = new AbortController();
  const registration = new Registration(server, consumer, redis);
  await waitAtMost(FIRST_HELLO_MS, registration.checkToken(serving.signal));
  void registration.keepInPool({ pool, concurrency }, leaseMs, serving.signal);
  const facts = { concurrency, pool, sandbox: sandbox.kind };
  const programs = new Programs(process.env.PATH ?? "", operator.value.binaries);
  const recordKept = registration.keepRecord(facts, programs, outbox, leaseMs, {
    draining: serving.signal,
    stopped: stopped.signal,
  });
  log.info(
    { ...facts, tokenId: token.id },
    registration.rejected ? "The worker waits for a server to accept its token." : "The worker is taking runs.",
  );

  async function drain(): Promise<void> {
    serving.abort();
    const consumed = consumer.stop();
    runner.interruptAll("draining");
    await consumed;
    stopped.abort();
    await discovery.close();
    await waitAtMost(LAST_DELIVERY_MS, Promise.all([recordKept, housekeeping.then(() => outbox.flush(adoptBefore()))]));
    await trees
      .prune(Infinity)
      .catch((fault: unknown) => log.warn({ fault: faultName(fault) }, "A shared checkout could not be removed."));
    server.close();
    network.close();
    blobs.close();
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
