import { isToken } from "../../config/environment/keyring.ts";
import { newWorkerToken, parseWorkerToken, type WorkerToken } from "../../config/environment/worker-token.ts";
import { DEFAULT_POOL } from "../../domain/stacks/pool.ts";
import type { Services } from "../services.ts";
import { digestOf, findToken, noteUse } from "./token-rows.ts";

/**
 * Who sent a request. A revoked token is still recognized, since its apply may have a result to deliver. A worker of an
 * earlier release proves that it has `PLANLOCK_KEY`, and may finish only the runs that were claimed before the upgrade.
 */
export type Worker = { kind: "token"; id: string; pool: string; revoked: boolean } | { kind: "earlier-release" };

/** So a busy token costs one write a minute. */
const NOTE_USE_EVERY_MS = 60_000;

/**
 * For the worker in a server's own process. It is stored nowhere, and ends with that process. Its id is always the
 * same, as that worker's outbox outlives it.
 */
export function builtInToken(): WorkerToken {
  return newWorkerToken(DEFAULT_POOL, "0".repeat(12));
}

/** Nothing is cached, so a revocation holds on every server from its commit on. */
export async function identifyWorker(
  { database, settings, ownWorkerToken }: Services,
  bearer: string,
): Promise<Worker | undefined> {
  const token = parseWorkerToken(bearer);
  if (token === undefined)
    return isToken(settings.keys, "worker-token", bearer) ? { kind: "earlier-release" } : undefined;
  // Digests are compared, so the time that it takes tells nothing of a token.
  const [{ id }, digest, now] = [token, digestOf(token), Date.now()];
  if (id === ownWorkerToken.id && digest === digestOf(ownWorkerToken))
    return { kind: "token", id, pool: ownWorkerToken.pool, revoked: false };
  const row = await findToken(database, id);
  if (row?.digest !== digest) return undefined;
  // The database's health logs its faults.
  if (now - (row.used_at ?? 0) >= NOTE_USE_EVERY_MS) void noteUse(database, id, now).catch(() => {});
  return { kind: "token", id, pool: row.pool, revoked: row.revoked_at !== null };
}
