import { join } from "node:path";
import { withDefaultDatabase } from "../../config/environment/database-address.ts";
import { given, recordsDirectory } from "../../config/environment/environment.ts";
import { localUrl } from "../../config/environment/local-url.ts";
import { serverSettings } from "../../config/environment/server-settings.ts";
import { readOperatorFile } from "../../config/operator/operator.ts";
import { startServer } from "../../server/server.ts";
import { whereToGetSettings } from "../../server/setup/saved-settings.ts";
import { ensureTools } from "../../toolchain/ensure-tools.ts";
import { startPrivateRedis } from "../../toolchain/private-redis.ts";
import { refuse } from "../shared/output.ts";
import { exitSoon } from "../shared/signals.ts";
import { createLog } from "./service.ts";
import { runWorker } from "./worker.ts";

/**
 * A server and a worker in one process. The worker stops first and Redis last, so that a running apply's result still
 * has somewhere to go.
 */
export async function runSingleMachine(options: { concurrency: number }): Promise<number> {
  const ownRedisUrl = given(process.env, "REDIS_URL");
  // Settings are checked before anything is installed or started.
  const checked = serverSettings({
    ...withDefaultDatabase(process.env),
    REDIS_URL: ownRedisUrl ?? "redis://localhost",
  });
  if (!checked.ok) return refuse([...checked.problems, whereToGetSettings(process.env)]);
  const operator = await readOperatorFile(checked.value.operatorFile);
  if (!operator.ok) return refuse(operator.problems);

  const log = createLog("server");
  const tools = await ensureTools(ownRedisUrl === undefined ? ["git", "redis-server"] : ["git"], (line) =>
    log.info(line),
  );
  if (!tools.ok) return refuse(tools.problems);
  // A team that uses only Terraform, or a binary of its own, needs no OpenTofu.
  const withTofu = await ensureTools(["tofu"], (line) => log.info(line), { path: tools.value.path });
  if (!withTofu.ok) log.warn("OpenTofu is not installed, so only stacks with another `binary` can be planned.");
  process.env.PATH = (withTofu.ok ? withTofu : tools).value.path;
  if (process.platform === "linux" && ["auto", "bubblewrap"].includes(operator.value.sandbox)) {
    // Without it, the worker picks another sandbox or says what to do.
    const withSandbox = await ensureTools(["bwrap"], (line) => log.info(line));
    if (withSandbox.ok) process.env.PATH = withSandbox.value.path;
  }

  const directory = join(recordsDirectory(process.env), "redis");
  const redis = ownRedisUrl === undefined ? await startPrivateRedis({ directory }) : undefined;
  try {
    if (redis !== undefined) log.info({ directory }, "A private Redis keeps the records. Keep this directory.");
    const settings = { ...checked.value, redisUrl: redis?.url ?? checked.value.redisUrl };
    const server = await startServer(settings, operator.value, log);
    try {
      return await runWorker(options, {
        ...process.env,
        REDIS_URL: settings.redisUrl,
        PLANLOCK_URL: localUrl(settings.host, server.port),
      });
    } finally {
      await server.stop();
    }
  } finally {
    await redis?.stop();
    exitSoon();
  }
}
