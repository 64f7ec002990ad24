import { randomBytes } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { pino } from "pino";
import { startWorker } from "../../worker/worker.ts";
import { workerSettings } from "../config/environment/environment.ts";
import { serverSettings } from "../config/environment/server-settings.ts";
import { appGrants, WEBHOOK_PATH } from "../config/manifest.ts";
import { readOperatorFile } from "../config/operator/operator.ts";
import type { Checked } from "../domain/text/problem.ts";
import { startServer } from "../server/server.ts";
import { startPrivateRedis } from "../toolchain/private-redis.ts";
import { freePort } from "../toolchain/redis-probes.ts";
import { startStandIn, type StandIn } from "./github/stand-in.ts";
import { startStateServer, type StateServer } from "./state-server.ts";

export interface DemoServices {
  directory: string;
  github: StandIn;
  states: StateServer;
}

function valueOf<T>(checked: Checked<T>): T {
  if (checked.ok) return checked.value;
  throw new Error(checked.problems.map(({ summary }) => summary).join(" "));
}

type Teardown = (() => Promise<void>)[];

/** It takes none of the user's settings, so it can reach none of theirs. */
async function install({ directory, github }: DemoServices, withConsole: boolean, teardown: Teardown): Promise<void> {
  const redis = await startPrivateRedis({ directory: join(directory, "redis") });
  teardown.unshift(() => redis.stop());
  // The demo runs only its own code, and must work where no sandbox can be had.
  const operatorFile = join(directory, "operator.yml");
  await writeFile(operatorFile, "sandbox: none\n");
  const log = pino({ level: "error" }, process.stderr);
  const port = String(await freePort());
  const shared = {
    REDIS_URL: redis.url,
    PLANLOCK_KEY: randomBytes(32).toString("hex"),
    PLANLOCK_URL: `http://127.0.0.1:${port}`,
    PLANLOCK_CONFIG: operatorFile,
  };
  const app = { ...github.environment, ...(withConsole && github.oauthEnvironment) };
  const server = await startServer(
    valueOf(
      serverSettings({
        ...shared,
        ...app,
        DATABASE_URL: pathToFileURL(join(directory, "database")).href,
        HOST: "127.0.0.1",
        PORT: port,
      }),
    ),
    valueOf(await readOperatorFile(operatorFile)),
    log,
  );
  teardown.unshift(() => server.stop());
  github.webhookUrls = [shared.PLANLOCK_URL + WEBHOOK_PATH];
  github.callbackUrls = [`${shared.PLANLOCK_URL}/auth/callback`];
  const own = { PLANLOCK_WORKER_TOKEN: server.workerToken, PLANLOCK_DATA_DIR: join(directory, "worker") };
  const settings = valueOf(workerSettings({ ...shared, ...own }));
  const worker = await startWorker(settings, { concurrency: 2, log });
  teardown.unshift(() => worker.drain());
}

/** A stand-in for GitHub and a state backend on loopback, gone afterwards. `planlock` says which of its parts run. */
export async function withServices<T>(
  planlock: "nothing" | "app" | "app and console",
  use: (services: DemoServices) => Promise<T>,
): Promise<T> {
  const directory = await mkdtemp(join(tmpdir(), "planlock-demo-"));
  const teardown: Teardown = [() => rm(directory, { recursive: true, force: true })];
  try {
    const github = await startStandIn({
      directory: join(directory, "github"),
      ...(planlock !== "nothing" && appGrants()),
    });
    teardown.unshift(() => github.stop());
    const states = await startStateServer();
    teardown.unshift(() => states.stop());
    const services = { directory, github, states };
    if (planlock !== "nothing") await install(services, planlock === "app and console", teardown);
    return await use(services);
  } finally {
    for (const stop of teardown) await stop();
  }
}
