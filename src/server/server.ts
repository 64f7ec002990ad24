import { once } from "node:events";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import type { Redis } from "ioredis";
import type { Logger } from "pino";
import type { ServerSettings } from "../config/environment/server-settings.ts";
import { WEBHOOK_PATH } from "../config/manifest.ts";
import type { OperatorSettings } from "../config/operator/operator.ts";
import { messageOf } from "../domain/text/text.ts";
import { Artifacts } from "../protocol/artifacts/artifacts.ts";
import { OPERATOR_PATH } from "../protocol/operator-api/replies.ts";
import { connectConsumer, connectRedis } from "../protocol/queue/connection.ts";
import { RUNS_PATH } from "../protocol/runs/messages.ts";
import { metricsRoutes } from "./api/metrics.ts";
import { operatorRoutes } from "./api/operator.ts";
import { whyNotReady } from "./api/readiness.ts";
import { requestFields } from "./api/request-fields.ts";
import { runRoutes } from "./api/runs.ts";
import { consoleRoutes } from "./console/console.ts";
import { within } from "./deadline.ts";
import { SharedRules } from "./github/branch-rules/branch-rules.ts";
import { GitHubApp } from "./github/client/app.ts";
import { createProbot } from "./github/client/probot.ts";
import { Ancestry } from "./github/reads/ancestry.ts";
import { Meters } from "./metrics/meters.ts";
import { ReconcileQueue } from "./queue/reconciles.ts";
import { RunQueue } from "./queue/runs.ts";
import { IdleThrottle } from "./reconcile/idle-throttle.ts";
import { reconcile } from "./reconcile/reconcile.ts";
import type { Services } from "./services.ts";
import { redisWarnings } from "./store/redis-warnings.ts";
import { openStore } from "./store/store.ts";
import { startTimers, type Timer } from "./timers/timers.ts";
import { receiver } from "./webhooks/receive.ts";
import { webhookRoutes } from "./webhooks/route.ts";

/** These requests seldom make a subject due, so the timer is not run for them. Its next tick finds any that is. */
const WAKING_NOBODY = new Set(["claim", "heartbeat", "hello"].map((step) => `${RUNS_PATH}/${step}`));
/** A reconcile that is cut short is repeated by the next server, so stopping need not wait for a hung one. */
const STOP_WITHIN_MS = 5000;

export interface RunningServer {
  port: number;
  stop(): Promise<void>;
}

function routes(services: Services, redis: Redis, timers: Timer): Hono {
  const { log } = services;
  return new Hono()
    .use(async (context, next) => {
      await next();
      if (context.req.method === "POST" && context.res.ok && !WAKING_NOBODY.has(context.req.path)) timers.runNow();
    })
    .get("/healthz", (context) => context.text("ok\n"))
    .get("/readyz", async (context) => {
      const reason = await whyNotReady(redis);
      return reason === undefined ? context.text("ok\n") : context.text(`${reason}\n`, 503);
    })
    .route("/metrics", metricsRoutes(services))
    .route(WEBHOOK_PATH, webhookRoutes(receiver(services), services))
    .route(RUNS_PATH, runRoutes(services, timers))
    .route("/", consoleRoutes(services))
    .route(OPERATOR_PATH, operatorRoutes(services))
    .onError((error, context) => {
      log.warn({ ...requestFields(context), reason: error.message }, "A request failed.");
      return context.json({ error: error.message }, 503);
    });
}

/** Also after each reconnection, which may be to a Redis that is set up differently. Only new warnings are logged. */
function reportRedis(redis: Redis, log: Logger): void {
  let known: string[] = [];
  redis.on("ready", () => {
    redisWarnings(redis).then(
      (warnings) => {
        for (const warning of warnings) if (!known.includes(warning)) log.warn(warning);
        known = warnings;
      },
      (error: unknown) => log.warn({ reason: messageOf(error) }, "Redis's settings could not be checked."),
    );
  });
}

/** It starts without Redis or GitHub, and catches up when they answer. */
export async function startServer(
  settings: ServerSettings,
  operator: OperatorSettings,
  log: Logger,
): Promise<RunningServer> {
  const probot = await createProbot(settings);
  const http = createServer();
  await once(http.listen(settings.port, settings.host), "listening").catch((error: unknown) => {
    throw new Error(`The server cannot listen: ${messageOf(error)}. Check \`HOST\` and \`PORT\`.`);
  });

  const [redis, consumer] = [
    connectRedis(settings.redisUrl, log),
    connectConsumer(settings.redisUrl, log.child({}, { level: "error" })),
  ];
  reportRedis(redis, log);
  const store = openStore(redis, settings.keys, settings.leaseMs);
  const meters = new Meters();
  const app = new GitHubApp(probot, settings, store.pauses, (usage) => {
    meters.githubAnswered(usage);
    // A GitHub that states no limit has none. If Redis fails to count a write, at worst GitHub asks for a pause.
    if (usage.kind === "write" && usage.limit !== undefined)
      store.writeBudget.spend(usage.installationId).catch(() => {});
  });
  const artifacts = new Artifacts(redis, settings.keys, operator.storage, process.env);
  const caches = { ancestry: new Ancestry(), sharedRules: new SharedRules() };
  const services = { settings, operator, store, app, log, meters, artifacts, runs: new RunQueue(redis), ...caches };
  void artifacts.check().then((warning) => warning !== undefined && log.warn(warning));
  const throttle = new IdleThrottle();
  const reconciles = new ReconcileQueue(redis, consumer, settings.leaseMs, (subject) =>
    reconcile(services, subject, throttle),
  );
  const timers = startTimers(services, reconciles, throttle);
  const handle = getRequestListener(routes(services, redis, timers).fetch, { overrideGlobalObjects: false });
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
    async stop() {
      const closed = once(http.close(), "close");
      const finishing = Promise.all([closed, timers.stop().then(() => reconciles.close()), services.runs.close()]);
      await within(STOP_WITHIN_MS, finishing).catch(() => {});
      http.closeAllConnections();
      await artifacts.close();
      redis.disconnect();
      consumer.disconnect();
    },
  };
}
