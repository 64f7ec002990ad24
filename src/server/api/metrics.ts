import { createHash, timingSafeEqual } from "node:crypto";
import type { HttpBindings } from "@hono/node-server";
import { Hono } from "hono";
import { Gauge, Registry } from "prom-client";
import { planlockVersion } from "../../config/version.ts";
import { readGauges } from "../metrics/gauges.ts";
import type { Preparation } from "../prepare.ts";
import type { Services } from "../services.ts";
import { bearerOf } from "./auth.ts";
import type { LocalCallers } from "./local-callers.ts";

const ONLY_LOCAL =
  "Without a token, /metrics answers only a request that is sure to come from the server's own machine. " +
  "Set PLANLOCK_METRICS_TOKEN on the server, and send it as a bearer token.\n";

function digest(token: string): Buffer {
  return createHash("sha256").update(token).digest();
}

function processGauges(): Registry {
  const registry = new Registry();
  const set = (name: string, help: string, value: number, labels: Record<string, string> = {}): void =>
    new Gauge({ name, help, labelNames: Object.keys(labels), registers: [registry] }).set(labels, value);
  set("planlock_build_info", "The release that this server runs.", 1, { version: planlockVersion() });
  set("process_resident_memory_bytes", "Resident memory size in bytes.", process.memoryUsage.rss());
  set("process_start_time_seconds", "When the process started.", Math.round(performance.timeOrigin / 1000));
  return registry;
}

/** It also answers before the server is prepared, since that is when the database is most often missed. */
export function metricsRoutes(
  services: Services,
  preparation: Preparation,
  callers: LocalCallers,
): Hono<{ Bindings: HttpBindings }> {
  const { settings, meters } = services;
  // Scrapes that overlap share one read, so that many of them cost the stores no more than one.
  let gauges: Promise<Registry> | undefined;
  return new Hono<{ Bindings: HttpBindings }>().get("/", async (context) => {
    const { metricsToken } = settings;
    if (metricsToken === undefined && !callers.isLocal(context.env.incoming)) return context.text(ONLY_LOCAL, 403);
    if (metricsToken !== undefined && !timingSafeEqual(digest(bearerOf(context) ?? ""), digest(metricsToken))) {
      return context.text("Send PLANLOCK_METRICS_TOKEN as a bearer token.\n", 401, { "www-authenticate": "Bearer" });
    }
    gauges ??= readGauges(services, preparation.whyNotDone === undefined).finally(() => (gauges = undefined));
    const registry = Registry.merge([await gauges, meters.registry, processGauges()]);
    return context.text(await registry.metrics(), 200, {
      "content-type": registry.contentType,
      "cache-control": "no-store",
    });
  });
}
