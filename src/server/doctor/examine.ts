import { Redis } from "ioredis";
import type { Environment } from "../../config/environment/environment.ts";
import { liveWorkers, type WorkerRecord } from "../../protocol/queue/workers.ts";
import { openDatabase } from "../database/open.ts";
import { Activity } from "../store/activity.ts";
import { failures, reasonOf, unchecked, type Finding } from "./finding.ts";
import { checkGitHub } from "./github.ts";
import { checkBinaries, checkSandbox, type InspectMachine } from "./machines.ts";
import { checkRedis, checkStorage, reachRedis } from "./redis.ts";
import type { Report } from "./report.ts";
import type { RepositoryReport } from "./repositories.ts";
import { checkServer } from "./server.ts";
import { checkSettings, readLocalSetup, type LocalSetup } from "./settings.ts";
import { judgeWorkers, judgeWorkersStorage } from "./workers.ts";

interface RedisReport extends Record<"redis" | "storage" | "pools", Finding[]> {
  workers: WorkerRecord[];
}

function needingRedis(what: string): Finding[] {
  return [unchecked(`${what} cannot be checked without Redis.`, "See Redis, above.")];
}

async function checkPools(
  setup: LocalSetup,
  redis: Redis,
  repositories: RepositoryReport,
): Promise<Pick<RedisReport, "pools" | "workers">> {
  try {
    const database = "database" in setup.settings ? await openDatabase(setup.settings.database) : undefined;
    const runs = database ? await new Activity(database).runs(Date.now()).finally(() => database.close()) : [];
    const use = { ...repositories, waiting: runs.filter(({ phase }) => phase !== "running").map(({ pool }) => pool) };
    const workers = await liveWorkers(redis);
    return { workers, pools: judgeWorkers(workers, use) };
  } catch (error) {
    const remedy = "Let this user read the keys `planlock:*`, and run the same release as the servers.";
    return { workers: [], pools: [unchecked(`Redis did not show the workers and runs: ${reasonOf(error)}`, remedy)] };
  }
}

async function checkThroughRedis(setup: LocalSetup, repositories: RepositoryReport): Promise<RedisReport> {
  const redis = await reachRedis(setup);
  if (!(redis instanceof Redis))
    return { redis: [redis], storage: needingRedis("Storage"), pools: needingRedis("Workers"), workers: [] };
  try {
    const { pools, workers } = await checkPools(setup, redis, repositories);
    const { location, findings } = await checkStorage(setup, redis);
    const storage = [...findings, ...judgeWorkersStorage(workers, location)];
    return { redis: await checkRedis(redis), storage, pools, workers };
  } finally {
    redis.disconnect();
  }
}

/** It asks Redis and GitHub itself, so that it also works when no server does. It changes nothing. */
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
  const [server, { app, repositories }] = await Promise.all([checkServer(setup), checkGitHub(setup, only)]);
  const { redis, storage, pools, workers } = await checkThroughRedis(setup, repositories);
  const machine =
    setup.role === "worker" ? await inspectMachine(setup.settings, setup.operator, setup.environment) : undefined;
  return [
    ["settings", await checkSettings(setup)],
    ["server", server],
    ["app", app],
    ["repositories", repositories.findings],
    ["redis", redis],
    ["storage", storage],
    ["workers", pools],
    ["binaries", checkBinaries(machine, workers, repositories.needs)],
    ["sandbox", checkSandbox(machine, workers)],
  ];
}
