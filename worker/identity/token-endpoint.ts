import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { isSame, listenOnLoopback } from "../network/loopback.ts";
import type { RunNetwork } from "../network/run-network.ts";

export interface TokenEndpoint {
  url: string;
  secret: string;
}

/** Serves a run's latest token until `closed`, as GitHub Actions serves a job's. Azure's providers can ask that way. */
export async function startTokenEndpoint(
  latest: () => string,
  closed: AbortSignal,
  network?: RunNetwork,
): Promise<TokenEndpoint> {
  const secret = randomBytes(24).toString("hex");
  const server = createServer(({ headers }, response) => {
    if (!isSame(headers.authorization ?? "", `Bearer ${secret}`))
      response.writeHead(401, { connection: "close" }).end();
    else response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ value: latest() }));
  });
  const address = await listenOnLoopback(server);
  const url = `http://${address}/token`;
  // The operator may have closed loopback to runs.
  const withdraw = network?.limit?.admit(Number(new URL(url).port));
  const close = (): void => {
    withdraw?.();
    server.close().closeAllConnections();
  };
  if (closed.aborted) close();
  else closed.addEventListener("abort", close);
  return { url, secret };
}
