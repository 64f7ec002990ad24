import { Redis } from "ioredis";
import type { Environment } from "../../config/environment/environment.ts";
import { liveWorkers, type WorkerRecord } from "../../protocol/queue/workers.ts";
import { withEnvFile } from "../setup/saved-settings.ts";
import { openStore } from "../store/store.ts";
import { failures, reasonOf, unchecked, type Finding } from "./finding.ts";
import { checkGitHub } from "./github.ts";
import { checkBinaries, checkSandbox, type InspectMachine } from "./machines.ts";
import { checkRedis, checkStorage, reachRedis } from "./redis.ts";
import type { Report } from "./report.ts";
import type { Survey } from "./repositories.ts";
import { checkServer } from "./server.ts";
import { checkSettings, patientFrom, type Patient } from "./settings.ts";
import { judgeWorkers, judgeWorkersStorage } from "./workers.ts";

interface ThroughRedis extends Record<"redis" | "storage" | "pools", Finding[]> {
  workers: WorkerRecord[];
}

function needingRedis(what: string): Finding[] {
  return [unchecked(`${what} cannot be checked without Redis.`, "See Redis, above.")];
}

async function checkPools(
  patient: Patient,
  redis: Redis,
  survey: Survey,
): Promise<Pick<ThroughRedis, "pools" | "workers">> {
  try {
    const runs = await openStore(redis, patient.settings.keys, patient.settings.leaseMs).activity.runs(Date.now());
    const demand = { ...survey, waiting: runs.filter(({ phase }) => phase !== "running").map(({ pool }) => pool) };
    const workers = await liveWorkers(redis);
    return { workers, pools: judgeWorkers(workers, demand) };
  } catch (error) {
    const remedy = "Let this user read the keys `planlock:*`, and run the same release as the servers.";
    return { workers: [], pools: [unchecked(`Redis did not show the workers and runs: ${reasonOf(error)}`, remedy)] };
  }
}

async function throughRedis(patient: Patient, survey: Survey): Promise<ThroughRedis> {
  const redis = await reachRedis(patient);
  if (!(redis instanceof Redis))
    return { redis: [redis], storage: needingRedis("Storage"), pools: needingRedis("Workers"), workers: [] };
  try {
    const { pools, workers } = await checkPools(patient, redis, survey);
    const { location, findings } = await checkStorage(patient, redis);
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
  const environment = await withEnvFile(given);
  const checked = environment.ok ? await patientFrom(environment.value) : environment;
  if (!checked.ok) {
    const rest = unchecked(
      "Nothing else can be checked without valid settings.",
      "Put them right, and run this again.",
    );
    return [["settings", [...failures(checked.problems), rest]]];
  }
  const patient = checked.value;
  const [server, { app, repositories }] = await Promise.all([checkServer(patient), checkGitHub(patient, only)]);
  const { redis, storage, pools, workers } = await throughRedis(patient, repositories);
  const machine =
    patient.role === "worker"
      ? await inspectMachine(patient.settings, patient.operator, patient.environment)
      : undefined;
  return [
    ["settings", await checkSettings(patient)],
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
