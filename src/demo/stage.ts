import { randomBytes } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { startWorker } from "../../worker/worker.ts";
import { serverSettings, workerSettings } from "../config/environment.ts";
import { appGrants } from "../config/manifest.ts";
import { readOperatorFile } from "../config/operator.ts";
import type { Checked } from "../core/problem.ts";
import { startServer, WEBHOOK_PATH } from "../http/server.ts";
import { startPrivateRedis } from "../toolchain/private-redis.ts";
import { startStandIn, type StandIn } from "./github/stand-in.ts";
import { startStateServer, type StateServer } from "./state-server.ts";

export interface Stage {
  github: StandIn;
  states: StateServer;
}

function settled<T>(checked: Checked<T>): T {
  if (checked.ok) return checked.value;
  throw new Error(checked.problems.map(({ summary }) => summary).join(" "));
}

/** A whole installation on loopback, gone afterwards. It takes none of the user's settings, so it can reach none of theirs. */
export async function onStage<T>(play: (stage: Stage) => Promise<T>): Promise<T> {
  const directory = await mkdtemp(join(tmpdir(), "planlock-demo-"));
  const teardown = [(): Promise<void> => rm(directory, { recursive: true, force: true })];
  try {
    const redis = await startPrivateRedis({ directory: join(directory, "redis") });
    teardown.unshift(() => redis.stop());
    const github = await startStandIn({ directory: join(directory, "github"), ...appGrants() });
    teardown.unshift(() => github.stop());
    const states = await startStateServer();
    teardown.unshift(() => states.stop());

    // The demo runs only its own code, and must work where no sandbox can be had.
    const operatorFile = join(directory, "operator.yml");
    await writeFile(operatorFile, "sandbox: none\n");
    const operator = settled(await readOperatorFile(operatorFile));
    const log = pino({ level: "error" }, process.stderr);
    const shared = {
      REDIS_URL: redis.url,
      PLANLOCK_KEY: randomBytes(32).toString("hex"),
      PLANLOCK_CONFIG: operatorFile,
    };
    const server = await startServer(
      settled(serverSettings({ ...shared, ...github.environment, HOST: "127.0.0.1", PORT: "0" })),
      operator,
      log,
    );
    teardown.unshift(() => server.stop());
    const url = `http://127.0.0.1:${server.port}`;
    github.webhookUrls = [url + WEBHOOK_PATH];
    const settings = settled(
      workerSettings({ ...shared, PLANLOCK_URL: url, PLANLOCK_DATA_DIR: join(directory, "worker") }),
    );
    const worker = await startWorker(settings, { concurrency: 2, log });
    teardown.unshift(() => worker.drain());
    return await play({ github, states });
  } finally {
    for (const stop of teardown) await stop();
  }
}
