import { randomBytes } from "node:crypto";

/**
 * A worker's token is `plw_POOL_ID_SECRET`. The pool is in it so that a worker knows its queue before any server has
 * answered. A server believes only the pool that it has stored.
 */
export interface WorkerToken {
  /** No secret: lists and logs show it. */
  id: string;
  pool: string;
  text: string;
}

export const TOKEN_ID = /^[0-9a-f]{12}$/;

export function newWorkerToken(pool: string, id = randomBytes(6).toString("hex")): WorkerToken {
  return { id, pool, text: `plw_${pool}_${id}_${randomBytes(32).toString("hex")}` };
}

export function parseWorkerToken(text: string): WorkerToken | undefined {
  const [, pool, id] = /^plw_([\w-]{1,40})_([0-9a-f]{12})_[0-9a-f]{64}$/.exec(text) ?? [];
  return pool === undefined || id === undefined ? undefined : { id, pool, text };
}

export function tokenCommand(pool: string): string {
  return `planlock worker-token --pool ${pool}`;
}
