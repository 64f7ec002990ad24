import type { Context, MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";

/** Node ends a body at its stated length. Only one that states none needs Hono's limit, which makes a stream of it. */
export function limitBody(maxSize: number, onError: (context: Context) => Response): MiddlewareHandler {
  const streamed = bodyLimit({ maxSize, onError });
  return (context, next) => {
    const { req } = context;
    const fits = req.header("transfer-encoding") === undefined && Number(req.header("content-length")) <= maxSize;
    return fits ? next() : streamed(context, next);
  };
}
