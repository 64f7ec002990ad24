import { Hono } from "hono";
import { WEBHOOK_PATH } from "../config/manifest.ts";
import { OPERATOR_PATH } from "../protocol/operator-api/replies.ts";
import { RUNS_PATH } from "../protocol/runs/messages.ts";
import { metricsRoutes } from "./api/metrics.ts";
import { operatorRoutes } from "./api/operator.ts";
import { whyNotReady } from "./api/readiness.ts";
import { requestFields } from "./api/request-fields.ts";
import { runRoutes } from "./api/runs.ts";
import { consoleRoutes } from "./console/console.ts";
import { within } from "./deadline.ts";
import type { Preparation } from "./prepare.ts";
import type { Services } from "./services.ts";
import type { Timer } from "./timers/timers.ts";
import { receiver } from "./webhooks/receive.ts";
import { webhookRoutes } from "./webhooks/route.ts";

/** These requests seldom make a subject due, so the timer is not run for them. Its next tick finds any that is. */
const WAKING_NOBODY = new Set(["claim", "heartbeat", "hello"].map((step) => `${RUNS_PATH}/${step}`));
/** How long a request waits for a server that has just started. */
const PREPARE_WITHIN_MS = 2000;

export function routes(services: Services, preparation: Preparation, timers: Timer): Hono {
  const { log, redis } = services;
  const whyNotPrepared = async (): Promise<string | undefined> => {
    await within(PREPARE_WITHIN_MS, preparation.done).catch(() => {});
    return preparation.whyNotDone;
  };
  return new Hono()
    .use(async (context, next) => {
      await next();
      if (context.req.method === "POST" && context.res.ok && !WAKING_NOBODY.has(context.req.path)) timers.runNow();
    })
    .get("/healthz", (context) => context.text("ok\n"))
    .get("/readyz", async (context) => {
      const reason = (await whyNotPrepared()) ?? (await whyNotReady(redis));
      return reason === undefined ? context.text("ok\n") : context.text(`${reason}\n`, 503);
    })
    .use(async (context, next) => {
      if (preparation.whyNotDone === undefined || (await whyNotPrepared()) === undefined) return next();
      return context.json({ error: "The server is not ready. Its log says why." }, 503);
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
