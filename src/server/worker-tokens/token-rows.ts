import { createHash } from "node:crypto";
import type { WorkerToken } from "../../config/environment/worker-token.ts";
import type { Database } from "../database/database.ts";
import type { Tables } from "../database/tables.ts";

export type TokenRow = Tables["worker_tokens"];

/** A token has 256 random bits, so a plain hash cannot be reversed by guessing. */
export function digestOf({ text }: WorkerToken): string {
  return createHash("sha256").update(text).digest("hex");
}

/** Oldest first. */
export function allTokens({ sql }: Database): Promise<TokenRow[]> {
  return sql.selectFrom("worker_tokens").selectAll().orderBy("made_at").orderBy("id").execute();
}

export function findToken({ sql }: Database, id: string): Promise<TokenRow | undefined> {
  return sql.selectFrom("worker_tokens").selectAll().where("id", "=", id).executeTakeFirst();
}

export async function addToken({ sql }: Database, token: WorkerToken, now: number): Promise<void> {
  const row = { id: token.id, pool: token.pool, digest: digestOf(token), made_at: now };
  await sql.insertInto("worker_tokens").values(row).execute();
}

/** False if there is no such token, or it was revoked before. */
export async function revokeToken({ sql }: Database, id: string, at: number): Promise<boolean> {
  const live = sql.updateTable("worker_tokens").where("id", "=", id).where("revoked_at", "is", null);
  return (await live.set({ revoked_at: at }).executeTakeFirst()).numUpdatedRows === 1n;
}

export async function noteUse({ sql }: Database, id: string, now: number): Promise<void> {
  await sql.updateTable("worker_tokens").set({ used_at: now }).where("id", "=", id).execute();
}

/** Adds the tokens and the revocations that the database lacks. No order of `rows` brings a revoked token back. */
export async function mergeTokens(database: Database, rows: readonly TokenRow[]): Promise<void> {
  await database.transaction(async (inside) => {
    for (const row of rows) {
      await inside.sql
        .insertInto("worker_tokens")
        .values(row)
        .onConflict((conflict) => conflict.column("id").doNothing())
        .execute();
      if (row.revoked_at !== null) await revokeToken(inside, row.id, row.revoked_at);
    }
  });
}
