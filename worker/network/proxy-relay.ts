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
import type { Proxy } from "../../src/config/network/proxy.ts";
import { isSame, listenOnLoopback } from "./loopback.ts";

const MAX_CONNECTIONS = 4096;
const CHALLENGE = 'Basic realm="planlock"';

export interface ProxyRelay {
  /** A proxy's address, whose password is of no use off this machine. */
  href: string;
  close(): void;
}

const ignore = (): void => {};

/** Lets runs use a proxy without ever holding its password, which a pull request's code could read. It sees no TLS. */
export async function startProxyRelay({ origin, authorization = "" }: Proxy): Promise<ProxyRelay> {
  const login = `planlock:${randomBytes(24).toString("hex")}`;
  const expected = `Basic ${Buffer.from(login).toString("base64")}`;
  const isLetIn = ({ headers }: IncomingMessage): boolean => isSame(headers["proxy-authorization"] ?? "", expected);
  const url = new URL(origin);
  const send = url.protocol === "https:" ? requestSecurely : requestPlainly;
  // Node would take the name to verify from the `Host` header, which is the destination's.
  const servername = isIP(url.hostname.replace(/^\[|\]$/g, "")) === 0 ? url.hostname : "";

  function forward({ method, url: path, headers }: IncomingMessage): ClientRequest {
    const signedIn = { ...headers, "proxy-authorization": authorization };
    return send(url, { method, path, servername, headers: signedIn, agent: false }).on("error", ignore);
  }

  async function relayRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!isLetIn(request)) return void response.writeHead(407, { "proxy-authenticate": CHALLENGE }).end();
    // A proxy answers `TRACE` with the request's own headers.
    if (request.method === "TRACE") return void response.writeHead(405).end();
    const onward = forward(request);
    response.once("close", () => onward.destroy());
    const [answer]: IncomingMessage[] = await once(request.pipe(onward), "response");
    if (answer?.statusCode === undefined) throw new Error("The proxy gave no answer.");
    // The proxy's own error pages can repeat the password too.
    if (isProxysOwn(answer)) return void response.writeHead(answer.statusCode).end();
    await pipeline(answer, response.writeHead(answer.statusCode, answer.headers));
  }

  async function relayTunnel(request: IncomingMessage, client: Duplex, early: Buffer): Promise<void> {
    if (!isLetIn(request)) return refuse(client, 407);
    const onward = forward(request);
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
