import type { Context, MiddlewareHandler } from "hono";

/**
 * Node ends a body at its stated length, so only one that states none is read here. Not Hono's limit, which then copies
 * the request in a way that fails unless Hono has replaced the global `Request`.
 */
export function limitBody(maxSize: number, onError: (context: Context) => Response): MiddlewareHandler {
  return async (context, next) => {
    const { req } = context;
    if (req.header("transfer-encoding") === undefined) {
      return Number(req.header("content-length") ?? 0) > maxSize ? onError(context) : next();
    }
    if (req.raw.body === null) return next();
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of req.raw.body.values({ preventCancel: true })) {
      if ((size += chunk.length) > maxSize) return onError(context);
      chunks.push(chunk);
    }
    req.raw = new Request(req.url, { method: req.method, headers: req.raw.headers, body: Buffer.concat(chunks) });
    return next();
  };
}
