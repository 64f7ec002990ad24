import type { Context, MiddlewareHandler } from "hono";
import { isToken } from "../../config/environment/keyring.ts";
import { denial } from "../../protocol/runs/denials.ts";
import type { Services } from "../services.ts";
import { identifyWorker, type Worker } from "../worker-tokens/worker.ts";

export interface WorkerEnv {
  Variables: { worker: Worker };
}

export function bearerOf(context: Context): string | undefined {
  return /^Bearer (\S+)$/i.exec(context.req.header("authorization") ?? "")?.[1];
}

export function requireOperator({ settings }: Services): MiddlewareHandler {
  return async (context, next) => {
    if (isToken(settings.keys, "operator-token", bearerOf(context) ?? "")) return next();
    return context.json({ error: "The first key of the caller's PLANLOCK_KEY is not among the server's." }, 401);
  };
}

/** It says only who is asking, and lets a revoked token through. Each route decides what that worker may do. */
export function requireWorker(services: Services): MiddlewareHandler<WorkerEnv> {
  return async (context, next) => {
    const worker = await identifyWorker(services, bearerOf(context) ?? "").catch(() => "unknowable" as const);
    // The database's health logs the cause, which is not for a caller who may have no token.
    if (worker === "unknowable") return context.json({ error: "The server cannot use its database." }, 503);
    if (worker === undefined) return context.json(denial("unknown-token"), 401);
    context.set("worker", worker);
    return next();
  };
}
