import { join } from "node:path";
import type { Logger } from "pino";
import {
  defaultDatabaseDirectory,
  takeEnvironment,
  withDefaultDatabase,
} from "../../config/environment/database-address.ts";
import { diskRisk, embeddedBytes } from "../../config/environment/embedded-directory.ts";
import { given, recordsDirectory, type Environment } from "../../config/environment/environment.ts";
import { localUrl } from "../../config/environment/local-url.ts";
import { serverSettings, type ServerSettings } from "../../config/environment/server-settings.ts";
import { readOperatorFile, type OperatorSettings } from "../../config/operator/operator.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { connectRedis } from "../../protocol/queue/connection.ts";
import { startServer } from "../../server/server.ts";
import { whereToGetSettings } from "../../server/setup/saved-settings.ts";
import { ensureTools } from "../../toolchain/ensure-tools.ts";
import { installNetworkPrograms } from "../../toolchain/network-programs.ts";
import { startPrivateRedis } from "../../toolchain/private-redis.ts";
import { refuse } from "../shared/output.ts";
import { exitSoon } from "../shared/signals.ts";
import { checkDatabasePlace } from "./database-place.ts";
import { RedisPairing } from "./redis-pairing.ts";
import { createLog } from "./service.ts";
import { optimizeOnlyHotCode } from "./v8-settings.ts";
import { runWorker } from "./worker.ts";

interface Machine {
  environment: Environment;
  settings: ServerSettings;
  operator: OperatorSettings;
  concurrency: number;
  log: Logger;
}

/** Puts them on this process's `PATH`. */
async function installTools({ operator, log }: Machine, withRedis: boolean): Promise<Problem[]> {
  const say = (line: string): void => log.info(line);
  const tools = await ensureTools(withRedis ? ["git", "redis-server"] : ["git"], say);
  if (!tools.ok) return tools.problems;
  // A team that uses only Terraform, or a binary of its own, needs no OpenTofu.
  const withTofu = await ensureTools(["tofu"], say, { path: tools.value.path });
  if (!withTofu.ok) log.warn("OpenTofu is not installed, so only stacks with another `binary` can be planned.");
  process.env.PATH = (withTofu.ok ? withTofu : tools).value.path;
  if (process.platform === "linux" && ["auto", "bubblewrap"].includes(operator.sandbox)) {
    // Without it, the worker picks another sandbox or says what to do.
    const withSandbox = await ensureTools(["bwrap"], say);
    if (withSandbox.ok) process.env.PATH = withSandbox.value.path;
  }
  if (process.platform === "linux" && operator.sandbox !== "none" && operator.network.kind === "limited") {
    const names = operator.sandbox === "user" ? (["nft"] as const) : (["nft", "slirp4netns"] as const);
    process.env.PATH = await installNetworkPrograms(names, process.env.PATH, say);
  }
  return [];
}

/** The worker stops first, so that a running apply's result still has somewhere to go. */
async function serve(machine: Machine, redisUrl: string, mustStop?: Promise<unknown>): Promise<number> {
  const { environment, settings, operator, concurrency, log } = machine;
  const [{ database }, usual] = [settings, defaultDatabaseDirectory(environment)];
  const server = await startServer({ ...settings, redisUrl }, operator, log);
  if (database.kind === "embedded")
    log.info({ directory: database.directory }, "The embedded database keeps the records. Keep this directory.");
  else log.info(`${database.location} keeps the records.`);
  if ((database.kind !== "embedded" || database.directory !== usual) && embeddedBytes(usual) > 0)
    log.warn(`The records in ${code(usual)} are not used, since \`DATABASE_URL\` names another database.`);
  try {
    const own = {
      ...environment,
      REDIS_URL: redisUrl,
      PLANLOCK_URL: localUrl(settings.host, server.port),
      PLANLOCK_WORKER_TOKEN: server.workerToken,
      PLANLOCK_KEY: undefined,
    };
    return await runWorker({ concurrency }, own, mustStop);
  } finally {
    await server.stop();
  }
}

async function withPrivateRedis(machine: Machine): Promise<number> {
  const redis = await startPrivateRedis({ directory: join(recordsDirectory(machine.environment), "redis") });
  return serve(machine, redis.url).finally(() => redis.stop());
}

/**
 * With the operator's Redis, an earlier release needed no disk that lasts. So this one does not move the records to
 * one that is about to go, unless the operator has named it.
 */
function lacksLastingDisk(environment: Environment): Problem | undefined {
  const directory = defaultDatabaseDirectory(environment);
  const isChosen = ["DATABASE_URL", "PLANLOCK_DATA_DIR"].some((name) => given(environment, name) !== undefined);
  const risk = isChosen || embeddedBytes(directory) > 0 ? undefined : diskRisk(directory);
  if (risk?.kind !== "temporary") return undefined;
  const remedy = "Set `PLANLOCK_DATA_DIR` to a directory on a disk or a volume, or point `DATABASE_URL` at PostgreSQL.";
  return { summary: risk.summary, remedy };
}

async function withOperatorsRedis(machine: Machine): Promise<number> {
  const { environment, settings, log } = machine;
  const [redis, stopped] = [connectRedis(settings.redisUrl, log), new AbortController()];
  try {
    const pairing = new RedisPairing(redis, settings.database);
    const problem = lacksLastingDisk(environment) ?? (await pairing.claim());
    if (problem !== undefined) return refuse([problem]);
    const displaced = pairing.displaced(stopped.signal);
    const exitCode = await serve(machine, settings.redisUrl, displaced);
    stopped.abort();
    const cause = await displaced;
    return cause === undefined ? exitCode : refuse([cause]);
  } finally {
    stopped.abort();
    redis.disconnect();
  }
}

/** A server and a worker in one process. Whatever can be refused is refused before anything is installed or started. */
export async function runSingleMachine({ concurrency }: { concurrency: number }): Promise<number> {
  const environment = takeEnvironment();
  const redisUrl = given(environment, "REDIS_URL");
  const checked = serverSettings({ ...withDefaultDatabase(environment), REDIS_URL: redisUrl ?? "redis://localhost" });
  if (!checked.ok) return refuse([...checked.problems, whereToGetSettings(environment)]);
  const operator = await readOperatorFile(checked.value.operatorFile);
  if (!operator.ok) return refuse(operator.problems);
  const [settings, log] = [checked.value, createLog("server")];
  optimizeOnlyHotCode();
  const misplaced = checkDatabasePlace(settings.database, environment, operator.value, log);
  if (misplaced !== undefined) return refuse([misplaced]);
  // The server takes it for good. Asking now keeps a second start from the first one's tools, Redis and port.
  if (settings.database.kind === "embedded")
    (await import("../../server/database/embedded.ts")).reserveDirectory(settings.database.directory)();

  const machine = { environment, settings, operator: operator.value, concurrency, log };
  const missing = await installTools(machine, redisUrl === undefined);
  if (missing.length > 0) return refuse(missing);
  return (redisUrl === undefined ? withPrivateRedis : withOperatorsRedis)(machine).finally(exitSoon);
}
