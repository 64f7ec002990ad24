import { Hono } from "hono";
import { newWorkerToken, TOKEN_ID } from "../../config/environment/worker-token.ts";
import {
  NewTokenRequest,
  type ListedToken,
  type NewTokenReply,
  type TokensReply,
} from "../../protocol/operator-api/worker-tokens.ts";
import type { Services } from "../services.ts";
import { syncTokenCopy } from "../worker-tokens/redis-copy.ts";
import { addToken, allTokens, findToken, revokeToken, type TokenRow } from "../worker-tokens/token-rows.ts";

const BAD_POOL = "Name a `pool` of up to 40 lower-case letters, digits, `_` and `-`.";
const NO_TOKEN = "No worker token has that id. `planlock worker-token --list` shows them.";

function listed({ id, pool, made_at, used_at, revoked_at }: TokenRow): ListedToken {
  return { id, pool, madeAt: made_at, lastUsedAt: used_at, revokedAt: revoked_at };
}

export function workerTokenRoutes(services: Services): Hono {
  const { database, log } = services;
  // The change is saved by then, and a timer repeats this.
  const copyToRedis = (): Promise<void> => syncTokenCopy(services).catch(() => {});
  return new Hono()
    .get("/", async (context) =>
      context.json({ tokens: (await allTokens(database)).map(listed) } satisfies TokensReply),
    )
    .post("/", async (context) => {
      const request = NewTokenRequest.safeParse(await context.req.json().catch(() => undefined));
      if (!request.success) return context.json({ error: BAD_POOL }, 400);
      const token = newWorkerToken(request.data.pool);
      await addToken(database, token, Date.now());
      log.info({ tokenId: token.id, pool: token.pool }, "A worker token was made.");
      await copyToRedis();
      return context.json({ token: token.text } satisfies NewTokenReply, 200, { "cache-control": "no-store" });
    })
    .post("/:id/revoke", async (context) => {
      const id = context.req.param("id");
      if (!TOKEN_ID.test(id)) return context.json({ error: NO_TOKEN }, 404);
      const wasLive = await revokeToken(database, id, Date.now());
      const row = await findToken(database, id);
      if (row === undefined) return context.json({ error: NO_TOKEN }, 404);
      if (wasLive) log.info({ tokenId: id, pool: row.pool }, "A worker token was revoked.");
      await copyToRedis();
      return context.json(listed(row));
    });
}
