import { createHash, timingSafeEqual } from "node:crypto";
import { Hono } from "hono";
import { Gauge, Registry } from "prom-client";
import { planlockVersion } from "../../config/version.ts";
import { messageOf } from "../../domain/text/text.ts";
import { within } from "../deadline.ts";
import { readGauges } from "../metrics/gauges.ts";
import type { Services } from "../services.ts";
import { bearerOf } from "./auth.ts";

/** Well inside Prometheus's default timeout of 10 s, so that it gets the reason. */
const SCRAPE_WITHIN_MS = 4000;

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

/** Without Redis a scrape fails: zeros would say that all is well. */
export function metricsRoutes(services: Services): Hono {
  const { settings, meters, log } = services;
  // Scrapes that overlap share one read, so that many of them cost Redis no more than one.
  let gauges: Promise<Registry> | undefined;
  return new Hono().get("/", async (context) => {
    const { metricsToken } = settings;
    if (metricsToken !== undefined && !timingSafeEqual(digest(bearerOf(context) ?? ""), digest(metricsToken))) {
      return context.text("Send PLANLOCK_METRICS_TOKEN as a bearer token.\n", 401, { "www-authenticate": "Bearer" });
    }
    try {
      gauges ??= readGauges(services).finally(() => (gauges = undefined));
      const registry = Registry.merge([await within(SCRAPE_WITHIN_MS, gauges), meters.registry, processGauges()]);
      return context.text(await registry.metrics(), 200, {
        "content-type": registry.contentType,
        "cache-control": "no-store",
      });
    } catch (error) {
      log.warn({ reason: messageOf(error) }, "The metrics could not be read from Redis.");
      return context.text("The metrics could not be read from Redis. The server's log has the reason.\n", 503);
    }
  });
}
