import { once } from "node:events";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import type { Hono } from "hono";

export interface LoopbackServer {
  readonly url: string;
  /** Cuts open connections too, and may be called twice. */
  stop(): Promise<void>;
}

/** Serves on a free port. Routes may be added until the first request. */
export async function serveOnLoopback(router: Hono): Promise<LoopbackServer> {
  // Hono's faster Request and Response would otherwise replace the global ones for everyone in this process.
  const listener = getRequestListener(router.fetch, { overrideGlobalObjects: false });
  const server = createServer((request, response) => void listener(request, response));
  // Closing an idle connection races with a client that reuses it, which would be a fault that no test asked for.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const address = server.address();
  if (address === null || typeof address === "string") throw new Error("The server has no port.");
  return {
    url: `http://127.0.0.1:${address.port}`,
    stop: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
