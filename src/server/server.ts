import { once } from "node:events";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import type { Logger } from "pino";
import type { ServerSettings } from "../config/environment/server-settings.ts";
import type { OperatorSettings } from "../config/operator/operator.ts";
import { messageOf } from "../domain/text/text.ts";
import { Artifacts } from "../protocol/artifacts/artifacts.ts";
import { connectRedis } from "../protocol/queue/connection.ts";
import { DatabaseBlobs } from "./blobs/database-blobs.ts";
import { Pauses } from "./budgets/pauses.ts";
import { WriteBudget } from "./budgets/write-budget.ts";
import { DatabaseHealth } from "./database/health.ts";
import { openDatabase } from "./database/open.ts";
import { within } from "./deadline.ts";
import { SharedRules } from "./github/branch-rules/branch-rules.ts";
import { GitHubApp } from "./github/client/app.ts";
import { createProbot } from "./github/client/probot.ts";
import { Ancestry } from "./github/reads/ancestry.ts";
import { Meters } from "./metrics/meters.ts";
import { Preparation } from "./prepare.ts";
import { reportRedis } from "./queue/redis-warnings.ts";
import { RunQueue } from "./queue/runs.ts";
import { routes } from "./routes.ts";
import { openStore } from "./store/store.ts";
import { startTimers, type Timer } from "./timers/timers.ts";
import { builtInToken } from "./worker-tokens/worker.ts";

/** A reconcile that is cut short is repeated by the next server, so stopping need not wait for a hung one. */
const STOP_WITHIN_MS = 5000;

export interface RunningServer {
  port: number;
  /** For a worker in this process. No other server accepts it. */
  workerToken: string;
  stop(): Promise<void>;
}

/** It starts without PostgreSQL, Redis or GitHub, and catches up when they answer. */
export async function startServer(
  settings: ServerSettings,
  operator: OperatorSettings,
  log: Logger,
): Promise<RunningServer> {
  const probot = await createProbot(settings);
  const release =
    settings.database.kind === "embedded"
      ? (await import("./database/embedded.ts")).reserveDirectory(settings.database.directory)
      : undefined;
  const database = await openDatabase(settings.database);
  const http = createServer();
  await once(http.listen(settings.port, settings.host), "listening").catch((error: unknown) => {
    throw new Error(`The server cannot listen: ${messageOf(error)}. Check \`HOST\` and \`PORT\`.`);
  });

  const redis = connectRedis(settings.redisUrl, log);
  reportRedis(redis, log);
  const store = openStore(database, settings.keys, settings.leaseMs);
  const [pauses, writeBudget] = [new Pauses(redis), new WriteBudget(redis)];
  const meters = new Meters();
  const app = new GitHubApp(probot, settings, pauses, (usage) => {
    meters.githubAnswered(usage);
    // A GitHub that states no limit has none. If Redis fails to count a write, at worst GitHub asks for a pause.
    if (usage.kind === "write" && usage.limit !== undefined) writeBudget.spend(usage.installationId).catch(() => {});
  });
  const blobs = new DatabaseBlobs(database);
  const artifacts = new Artifacts(blobs, redis, settings.keys, operator.storage, process.env);
  const caches = { ancestry: new Ancestry(), sharedRules: new SharedRules() };
  const services = {
    settings,
    operator,
    database,
    health: new DatabaseHealth(database, settings.leaseMs, log),
    blobs,
    redis,
    store,
    pauses,
    writeBudget,
    app,
    log,
    meters,
    artifacts,
    runs: new RunQueue(redis),
    ownWorkerToken: builtInToken(),
    ...caches,
  };
  void artifacts.storage.check().then((warning) => warning !== undefined && log.warn(warning));
  const stopping = new AbortController();
  const preparation = new Preparation(services, stopping.signal);
  const started = preparation.done.then((done) => (done ? startTimers(services) : undefined));
  const timers: Timer = {
    runNow: () => void started.then((running) => running?.runNow()),
    stop: async () => (await started)?.stop(),
  };
  const handle = getRequestListener(routes(services, preparation, timers).fetch, {
    overrideGlobalObjects: false,
  });
  http.on("request", (request, response) => {
    // `close` ends only the connections that are idle at that moment, and the others would bring new requests.
    response.on("finish", () => http.listening || http.closeIdleConnections());
    void handle(request, response);
  });

  const address = http.address();
  const port = typeof address === "object" && address !== null ? address.port : settings.port;
  log.info({ host: settings.host, port }, "The server is listening.");
  return {
    port,
    workerToken: services.ownWorkerToken.text,
    async stop() {
      stopping.abort();
      const closed = once(http.close(), "close");
      const finishing = Promise.all([closed, timers.stop(), services.runs.close()]);
      await within(STOP_WITHIN_MS, finishing).catch(() => {});
      http.closeAllConnections();
      await artifacts.storage.close();
      redis.disconnect();
      await within(STOP_WITHIN_MS, database.close()).catch(() => {});
      release?.();
    },
  };
}
