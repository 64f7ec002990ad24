import type { Context, MiddlewareHandler } from "hono";
import { isToken, type Caller, type Keyring } from "../../config/environment/keyring.ts";

export function bearerOf(context: Context): string | undefined {
  return /^Bearer (\S+)$/i.exec(context.req.header("authorization") ?? "")?.[1];
}

export function requireToken(caller: Caller, keys: Keyring): MiddlewareHandler {
  return async (context, next) => {
    const token = bearerOf(context);
    if (token !== undefined && isToken(keys, caller, token)) return next();
    return context.json({ error: "The first key of the caller's PLANLOCK_KEY is not among the server's." }, 401);
  };
}
