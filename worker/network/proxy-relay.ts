import { randomBytes } from "node:crypto";
import { once } from "node:events";
import {
  type ClientRequest,
  createServer,
  type IncomingMessage,
  request as requestPlainly,
  type ServerResponse,
} from "node:http";
import { request as requestSecurely } from "node:https";
import { isIP } from "node:net";
import type { Duplex } from "node:stream";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import type { Proxy } from "../../src/config/network/proxy.ts";
import { checkDestination, portOf } from "./limit/destination.ts";
import { addressesOf } from "./limit/network-limit.ts";
import type { Rule } from "./limit/rules.ts";
import { isSame, listenOnLoopback } from "./loopback.ts";

const MAX_CONNECTIONS = 4096;
const CHALLENGE = 'Basic realm="planlock"';
/** Behind a proxy, outside names often get no answer at all. */
const LOOKUP_MS = 2000;
const REMEMBER_NAME_MS = 30_000;

export interface ProxyRelay {
  /** A proxy's address, whose password is of no use off this machine. */
  href: string;
  close(): void;
}

const ignore = (): void => {};

/** The request's target in one spelling, so that the proxy cannot read another host in it than was checked. */
function targetOf({ method, url: given = "" }: IncomingMessage): { url: URL; path: string } | undefined {
  const isTunnel = method === "CONNECT";
  const [, start = "", rest = ""] =
    /^(https?:\/\/[\w.:[\]-]+)([/?].*)?$/i.exec(isTunnel ? `https://${given}` : given) ?? [];
  const url = URL.parse(start);
  if (url === null) return undefined;
  return { url, path: isTunnel ? `${url.hostname}:${portOf(url)}` : url.origin + rest };
}

/**
 * Lets runs use a proxy without ever holding its password, which a pull request's code could read, and without getting
 * round the network limit's `rules`. It sees no TLS.
 */
export async function startProxyRelay(
  { origin, authorization }: Pick<Proxy, "origin" | "authorization">,
  rules: () => readonly Rule[] = () => [],
): Promise<ProxyRelay> {
  const login = `planlock:${randomBytes(24).toString("hex")}`;
  const expected = `Basic ${Buffer.from(login).toString("base64")}`;
  const isLetIn = ({ headers }: IncomingMessage): boolean => isSame(headers["proxy-authorization"] ?? "", expected);
  const url = new URL(origin);
  const send = url.protocol === "https:" ? requestSecurely : requestPlainly;
  // Node would take the name to verify from the `Host` header, which is the destination's.
  const servername = isIP(url.hostname.replace(/^\[|\]$/g, "")) === 0 ? url.hostname : "";

  const names = new LRUCache<string, string[]>({
    max: 1000,
    ttl: REMEMBER_NAME_MS,
    ignoreFetchAbort: true,
    fetchMethod: (name) => addressesOf(name).catch(() => []),
  });
  const resolve = async (name: string): Promise<string[]> =>
    (await Promise.race([names.fetch(name), sleep(LOOKUP_MS, undefined, { ref: false })])) ?? [];

  /** What to ask the proxy for, or the status to refuse with. */
  async function admit(request: IncomingMessage): Promise<string | number> {
    if (!isLetIn(request)) return 407;
    const target = targetOf(request);
    if (target === undefined) return 400;
    return rules().length > 0 && (await checkDestination(rules(), target.url, resolve)) === "denied"
      ? 403
      : target.path;
  }

  function forward({ method, headers }: IncomingMessage, path: string): ClientRequest {
    const { "proxy-authorization": _, ...others } = headers;
    const signedIn = { ...others, ...(authorization && { "proxy-authorization": authorization }) };
    return send(url, { method, path, servername, headers: signedIn, agent: false }).on("error", ignore);
  }

  async function relayRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const path = await admit(request);
    if (typeof path === "number") return void response.writeHead(path, { "proxy-authenticate": CHALLENGE }).end();
    // A proxy answers `TRACE` with the request's own headers.
    if (request.method === "TRACE") return void response.writeHead(405).end();
    if (response.destroyed) return;
    const onward = forward(request, path);
    response.once("close", () => onward.destroy());
    const [answer]: IncomingMessage[] = await once(request.pipe(onward), "response");
    if (answer?.statusCode === undefined) throw new Error("The proxy gave no answer.");
    // The proxy's own error pages can repeat the password too.
    if (isProxysOwn(answer)) return void response.writeHead(answer.statusCode).end();
    await pipeline(answer, response.writeHead(answer.statusCode, answer.headers));
  }

  async function relayTunnel(request: IncomingMessage, client: Duplex, early: Buffer): Promise<void> {
    const path = await admit(request);
    if (typeof path === "number") return refuse(client, path);
    if (client.destroyed) return;
    const onward = forward(request, path);
    client.once("close", () => onward.destroy());
    const [{ statusCode }, tunnel, first] = await once(onward.end(), "connect");
    if (statusCode !== 200) {
      tunnel.destroy();
      return refuse(client, statusCode);
    }
    client.write(Buffer.concat([Buffer.from("HTTP/1.1 200 Connection established\r\n\r\n"), first]));
    tunnel.write(early);
    await Promise.all([pipeline(client, tunnel), pipeline(tunnel, client)]);
  }

  // A run chooses what is sent, so nothing that it causes may go uncaught.
  const server = createServer({ requestTimeout: 0 }, (request, response) => {
    relayRequest(request, response).catch(() => response.destroy());
  }).on("connect", (request: IncomingMessage, client: Duplex, early: Buffer) => {
    relayTunnel(request, client.on("error", ignore), early).catch(() => client.destroy());
  });

  const host = await listenOnLoopback(server);
  server.maxConnections = MAX_CONNECTIONS;
  return { href: `http://${login}@${host}`, close: () => server.close().closeAllConnections() };
}

function isProxysOwn({ statusCode, headers }: IncomingMessage): boolean {
  return statusCode === 407 || headers["x-squid-error"] !== undefined;
}

function refuse(client: Duplex, status: number): void {
  client.resume().end(`HTTP/1.1 ${status} Refused\r\nProxy-Authenticate: ${CHALLENGE}\r\nConnection: close\r\n\r\n`);
}
