import { Redis } from "ioredis";
import type { Environment } from "../../config/environment/environment.ts";
import { liveWorkers, type WorkerRecord } from "../../protocol/queue/workers.ts";
import { checkDatabase } from "./database.ts";
import { failures, reasonOf, unchecked, type Finding } from "./finding.ts";
import { checkGitHub } from "./github.ts";
import { checkIdentities } from "./identities.ts";
import { checkBinaries, checkNetworkLimit, checkSandbox, type InspectMachine } from "./machines.ts";
import { checkRedis, reachRedis } from "./redis.ts";
import type { Report } from "./report.ts";
import { checkServer } from "./server.ts";
import { checkSettings, readLocalSetup, type LocalSetup } from "./settings.ts";
import { checkStorage } from "./storage.ts";
import { judgeWorkers, type PoolUse } from "./workers.ts";

interface RedisReport extends Record<"redis" | "pools", Finding[]> {
  workers: WorkerRecord[];
}

async function checkPools(redis: Redis, use: PoolUse): Promise<Pick<RedisReport, "pools" | "workers">> {
  try {
    const workers = await liveWorkers(redis);
    return { workers, pools: judgeWorkers(workers, use) };
  } catch (error) {
    const remedy = "Let this user read the keys `planlock:*`, and run the same release as the servers.";
    return { workers: [], pools: [unchecked(`Redis did not show the workers: ${reasonOf(error)}`, remedy)] };
  }
}

async function checkThroughRedis(setup: LocalSetup, use: PoolUse): Promise<RedisReport> {
  const redis = await reachRedis(setup);
  if (!(redis instanceof Redis)) {
    const pools = [unchecked("Workers cannot be checked without Redis.", "See Redis, above.")];
    return { redis: [redis], pools, workers: [] };
  }
  try {
    return { ...(await checkPools(redis, use)), redis: await checkRedis(redis) };
  } finally {
    redis.disconnect();
  }
}

/** It asks the database, Redis and GitHub itself, so that it also works when no server does. It changes nothing. */
export async function examine(
  given: Environment,
  only: string | undefined,
  inspectMachine: InspectMachine,
): Promise<Report> {
  const checked = await readLocalSetup(given);
  if (!checked.ok) {
    const summary = "Nothing else can be checked without valid settings.";
    return [["settings", [...failures(checked.problems), unchecked(summary, "Put them right, and run this again.")]]];
  }
  const setup = checked.value;
  const [server, { app, repositories }, database] = await Promise.all([
    checkServer(setup),
    checkGitHub(setup, only),
    checkDatabase(setup),
  ]);
  const { redis, pools, workers } = await checkThroughRedis(setup, { ...repositories, waiting: database.waiting });
  const machine =
    setup.role === "worker" ? await inspectMachine(setup.settings, setup.operator, setup.environment) : undefined;
  const identities = await checkIdentities(setup, repositories.names ?? []);
  const ifAny: Report = identities.length === 0 ? [] : [["identities", identities]];
  return [
    ["settings", await checkSettings(setup)],
    ["server", server],
    ["app", app],
    ["repositories", repositories.findings],
    ["database", database.findings],
    ["redis", redis],
    ["storage", await checkStorage(setup)],
    ["workers", pools],
    ["binaries", checkBinaries(machine, workers, repositories.needs)],
    ["sandbox", [...checkSandbox(machine, workers), ...checkNetworkLimit(setup.operator)]],
    ...ifAny,
  ];
}
