import { Redis } from "ioredis";
import type { Environment } from "../config/environment/environment.ts";
import { code } from "../domain/text/text.ts";
import { liveWorkers, type WorkerRecord } from "../protocol/queue/workers.ts";
import { openStore } from "../server/store/store.ts";
import { failures, reasonOf, unchecked, type Finding } from "../server/doctor/finding.ts";
import { checkGitHub } from "../server/doctor/github.ts";
import { checkBinaries, checkSandbox } from "../server/doctor/machines.ts";
import { checkRedis, checkStorage, reachRedis } from "../server/doctor/redis.ts";
import { reportJson, reportText, type Report } from "../server/doctor/report.ts";
import type { Survey } from "../server/doctor/repositories.ts";
import { checkServer } from "../server/doctor/server.ts";
import { checkSettings, patientFrom, type Patient } from "../server/doctor/settings.ts";
import { judgeWorkers, judgeWorkersStorage } from "../server/doctor/workers.ts";
import { refuse } from "./problems.ts";
import { withEnvFile } from "../server/setup/offer.ts";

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

export async function examine(given: Environment, only?: string): Promise<Report> {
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
  return [
    ["settings", await checkSettings(patient)],
    ["server", server],
    ["app", app],
    ["repositories", repositories.findings],
    ["redis", redis],
    ["storage", storage],
    ["workers", pools],
    ["binaries", await checkBinaries(patient, workers, repositories.needs)],
    ["sandbox", await checkSandbox(patient, workers)],
  ];
}

export interface DoctorOptions {
  json: boolean;
  live?: true;
  wait?: number;
}

/** It asks Redis and GitHub itself, so that it also works when no server does. Only `live` changes anything. */
export async function runDoctor(only: string | undefined, { json, live, wait }: DoctorOptions): Promise<number> {
  if (only !== undefined && !/^[\w-]+\/[\w.-]+$/.test(only))
    return refuse([{ summary: `${code(only)} is not a repository.`, remedy: "Write it as `OWNER/REPO`." }]);
  if (live) {
    if (only !== undefined) return (await import("../server/doctor/live.ts")).runLive(only, { json, wait });
    const remedy = "Name a scratch repository that the App is installed on: `planlock doctor --live OWNER/REPO`.";
    return refuse([{ summary: "`--live` opens a pull request, and so needs a repository.", remedy }]);
  }
  if (wait !== undefined) return refuse([{ summary: "`--wait` is only for `--live`.", remedy: "Leave it out." }]);
  const report = await examine(process.env, only);
  process.stdout.write(json ? reportJson(report) : reportText(report));
  return report.some(([, findings]) => findings.some(({ status }) => status === "failed")) ? 1 : 0;
}
