import type { HttpBindings } from "@hono/node-server";
import { Hono } from "hono";
import { WEBHOOK_PATH } from "../config/manifest.ts";
import { OPERATOR_PATH } from "../protocol/operator-api/replies.ts";
import { RUNS_PATH } from "../protocol/runs/messages.ts";
import { LocalCallers } from "./api/local-callers.ts";
import { metricsRoutes } from "./api/metrics.ts";
import { operatorRoutes } from "./api/operator.ts";
import { answerReadiness } from "./api/readiness.ts";
import { requestFields } from "./api/request-fields.ts";
import { runRoutes } from "./api/runs.ts";
import { consoleRoutes } from "./console/console.ts";
import { DatabaseFault } from "./database/faults.ts";
import { within } from "./deadline.ts";
import { issuerRoutes } from "./identity/routes.ts";
import type { Preparation } from "./prepare.ts";
import type { Services } from "./services.ts";
import type { Timer } from "./timers/timers.ts";
import { receiver } from "./webhooks/receive.ts";
import { webhookRoutes } from "./webhooks/route.ts";

/** These requests seldom make a subject due, so the timer is not run for them. Its next tick finds any that is. */
const WAKING_NOBODY = new Set(["claim", "heartbeat", "hello", "identity"].map((step) => `${RUNS_PATH}/${step}`));
/** Refused while the database is in trouble. Heartbeats and results are still taken, if they fit. */
const BEGINNING_WORK = ["claim", "start"].map((step) => `${RUNS_PATH}/${step}`);
const NOT_PREPARED = "The server is not ready. Its log says why.";
/** How long a request waits for a server that has just started. */
const PREPARE_WITHIN_MS = 2000;

export function routes(services: Services, preparation: Preparation, timers: Timer): Hono<{ Bindings: HttpBindings }> {
  const { log, health } = services;
  const callers = new LocalCallers(services.settings.gitUrl);
  const isPrepared = async (): Promise<boolean> => {
    if (preparation.whyNotDone !== undefined) await within(PREPARE_WITHIN_MS, preparation.done).catch(() => {});
    return preparation.whyNotDone === undefined;
  };
  return new Hono<{ Bindings: HttpBindings }>()
    .use(async (context, next) => {
      await next();
      if (context.req.method === "POST" && context.res.ok && !WAKING_NOBODY.has(context.req.path)) timers.runNow();
    })
    .get("/healthz", (context) => context.text("ok\n"))
    .get("/readyz", async (context) =>
      (await isPrepared()) ? answerReadiness(services, context) : context.text(`${NOT_PREPARED}\n`, 503),
    )
    .route("/metrics", metricsRoutes(services, preparation, callers))
    .use(async (context, next) => {
      const { path } = context.req;
      const endsWork = path.startsWith(`${RUNS_PATH}/`) && !BEGINNING_WORK.includes(path);
      if ((endsWork && preparation.wasDone) || (await isPrepared())) return next();
      if (path === WEBHOOK_PATH) health.noteInterruption();
      return context.json({ error: NOT_PREPARED }, 503);
    })
    .on("POST", BEGINNING_WORK, async (context, next) => {
      const refusal = await health.refusal();
      return refusal === undefined ? next() : context.json({ error: refusal.summary }, 503);
    })
    .use(WEBHOOK_PATH, callers.watchWebhooks)
    .route(WEBHOOK_PATH, webhookRoutes(receiver(services), services))
    .route(RUNS_PATH, runRoutes(services, timers))
    .route("/", issuerRoutes(services))
    .route("/", consoleRoutes(services))
    .route(OPERATOR_PATH, operatorRoutes(services))
    .onError((error, context) => {
      const level = error instanceof DatabaseFault ? "debug" : "warn";
      log[level]({ ...requestFields(context), reason: error.message }, "A request failed.");
      // Only there has the caller shown a token.
      const isKnown = [OPERATOR_PATH, RUNS_PATH].some((path) => context.req.path.startsWith(`${path}/`));
      return context.json({ error: isKnown ? error.message : "The request failed. The server's log says why." }, 503);
    });
}
