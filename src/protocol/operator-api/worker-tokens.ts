import { z } from "zod";
import { PoolName } from "../../domain/stacks/pool.ts";

export const WORKER_TOKENS_PATH = "/worker-tokens";

export const NewTokenRequest = z.object({ pool: PoolName });

/** The one time that a token is shown. */
export const NewTokenReply = z.object({ token: z.string() });
export type NewTokenReply = z.infer<typeof NewTokenReply>;

/** Also the answer to a POST to `ID/revoke`. `lastUsedAt` may be a minute behind. */
export const ListedToken = z.object({
  id: z.string(),
  pool: z.string(),
  madeAt: z.number(),
  lastUsedAt: z.number().nullable(),
  revokedAt: z.number().nullable(),
});
export type ListedToken = z.infer<typeof ListedToken>;

export const TokensReply = z.object({ tokens: z.array(ListedToken) });
export type TokensReply = z.infer<typeof TokensReply>;
