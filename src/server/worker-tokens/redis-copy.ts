import { z } from "zod";
import { sign, verify, type Keyring } from "../../config/environment/keyring.ts";
import { parseJson } from "../../protocol/json.ts";
import { within } from "../deadline.ts";
import type { Services } from "../services.ts";
import { allTokens, mergeTokens, type TokenRow } from "./token-rows.ts";

/**
 * Nothing in a database that has gone back shows which tokens were made or revoked since. So servers keep a copy of the
 * rows in Redis. Workers can write there, hence the signatures. An entry that a worker removes is written again, and
 * one that it puts back cannot undo a revocation that the database has.
 */

export const TOKEN_COPY_KEY = "planlock:worker-tokens";
const REDIS_WITHIN_MS = 2000;

const Entry = z.object({
  id: z.string(),
  pool: z.string(),
  digest: z.string(),
  made_at: z.number(),
  revoked_at: z.number().nullable(),
});
type Entry = z.infer<typeof Entry>;

function written(keys: Keyring, row: TokenRow): string {
  const json = JSON.stringify(Entry.parse(row));
  return `${sign(keys, "worker-token-copy", json)} ${json}`;
}

function read(keys: Keyring, member: string): Entry[] {
  const [, signature = "", json = ""] = /^(\w+) (.*)$/.exec(member) ?? [];
  const entry = verify(keys, "worker-token-copy", json, signature) ? parseJson(Entry, json) : undefined;
  return entry === undefined ? [] : [entry];
}

/** Those of `entries` that tell of a token or a revocation which `others` lack. */
function newsIn<Row extends Entry>(entries: readonly Row[], others: readonly Entry[]): Row[] {
  const known = new Set(others.map(({ id }) => id));
  const revoked = new Set(others.flatMap(({ id, revoked_at }) => (revoked_at === null ? [] : id)));
  return entries.filter(({ id, revoked_at }) => !(revoked_at === null ? known : revoked).has(id));
}

/** Gives the database and Redis each what only the other has. A Redis that is away is passed over. */
export async function syncTokenCopy({
  database,
  redis,
  settings: { keys },
  log,
}: Pick<Services, "database" | "redis" | "log"> & { settings: { keys: Keyring } }): Promise<void> {
  // Redis is read first, so that what another server has just written to both is not taken for lost.
  const members = await within(REDIS_WITHIN_MS, redis.smembers(TOKEN_COPY_KEY)).catch(() => undefined);
  if (members === undefined) return;
  const [copied, rows] = [members.flatMap((member) => read(keys, member)), await allTokens(database)];
  const lost = newsIn(copied, rows).map((entry) => ({ ...entry, used_at: null }));
  if (lost.length > 0) {
    await mergeTokens(database, lost);
    log.warn(
      { tokenIds: [...new Set(lost.map(({ id }) => id))] },
      "The database lacked worker tokens or their revocations, as after a restore. They were taken from Redis. Check " +
        "`planlock worker-token --list`.",
    );
  }
  const missing = newsIn(rows, copied).map((row) => written(keys, row));
  if (missing.length > 0) await within(REDIS_WITHIN_MS, redis.sadd(TOKEN_COPY_KEY, missing)).catch(() => {});
}
