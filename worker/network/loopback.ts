import { timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import type { Server } from "node:net";

export function isSame(given: string, expected: string): boolean {
  const [left, right] = [Buffer.from(given), Buffer.from(expected)];
  return left.length === right.length && timingSafeEqual(left, right);
}

/**
 * Listens on a free port, and gives `127.0.0.1:PORT`. Other runs share the loopback interface, so each server also asks
 * for a secret.
 */
export async function listenOnLoopback(server: Server): Promise<string> {
  server.maxConnections = 64;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const address = server.address();
  if (address === null || typeof address === "string") throw new Error("The server has no port.");
  return `127.0.0.1:${address.port}`;
}
