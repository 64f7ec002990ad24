import { isAbsolute, join, resolve } from "node:path";
import type { Redis } from "ioredis";
import type { OperatorSettings } from "../../../src/config/operator/operator.ts";
import { type HostAndPort, NetworkLimit } from "./network-limit.ts";

const LOOPBACK = /^(localhost|127\.[\d.]+|0\.0\.0\.0|\[?::1?\]?)$/i;

/** Where PostgreSQL also listens, unless it is told not to. */
const SOCKET_DIRECTORIES = ["/run/postgresql", "/tmp"];

/** Undefined where the operator has chosen to have none. */
export function networkLimitOf({ network, sandbox }: OperatorSettings): NetworkLimit | undefined {
  return network.kind === "host" || sandbox === "none" ? undefined : new NetworkLimit(network);
}

/** By its name, by the address that the worker reached, and by Redis's own, which differs behind a Service or a published port. */
export function protectRedis(limit: NetworkLimit, redis: Redis): void {
  const { host = "localhost", port = 6379, path } = redis.options;
  if (path) limit.sockets.add(resolve(path));
  limit.protect({ host, port });
  async function protectConnected(): Promise<void> {
    const { remoteAddress } = redis.stream;
    if (remoteAddress !== undefined) limit.protect({ host: remoteAddress, port });
    const [, own, ownPort] = /\bladdr=(\S+):(\d+)/.exec(await redis.client("INFO")) ?? [];
    // Redis's loopback need not be this machine's.
    if (own !== undefined && !LOOPBACK.test(own)) limit.protect({ host: own, port: Number(ownPort) });
  }
  // Hosted Redis may refuse `CLIENT`.
  redis.on("ready", () => void protectConnected().catch(() => {}));
}

/**
 * `host` is as the server names it. So loopback, or a socket's directory, is on the server's machine, which may be this
 * one too.
 */
export function protectDatabase(limit: NetworkLimit, { host, port }: HostAndPort, serverUrl: string): void {
  if (!isAbsolute(host) && !LOOPBACK.test(host)) return limit.protect({ host, port });
  const server = new URL(serverUrl).hostname;
  for (const each of [server, "127.0.0.1"]) limit.protect({ host: each, port });
  const directories = isAbsolute(host) ? [host] : LOOPBACK.test(server) ? SOCKET_DIRECTORIES : [];
  for (const directory of directories) limit.sockets.add(join(directory, `.s.PGSQL.${port}`));
}
