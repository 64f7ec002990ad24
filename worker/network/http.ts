import { Agent as HttpAgent, type IncomingMessage, request as httpRequest } from "node:http";
import { Agent as HttpsAgent, request as httpsRequest } from "node:https";
import type { LookupFunction } from "node:net";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { TLSSocket } from "node:tls";
import { proxyAgentFor } from "../../src/config/network/proxy-agents.ts";

/** Not Node's global agents: with `NODE_USE_ENV_PROXY` they would send to a proxy what must go direct. */
const KEEP_ALIVE = { keepAlive: true, timeout: 5000 };
const DIRECT = { http: new HttpAgent(KEEP_ALIVE), https: new HttpsAgent(KEEP_ALIVE) };

interface RequestOptions {
  headers: Record<string, string>;
  /** With `json` the request is a POST, with `put` a PUT, and with neither a GET. */
  json?: object | undefined;
  put?: Buffer | Readable | undefined;
  signal: AbortSignal;
  /** Ignores `HTTPS_PROXY` and `HTTP_PROXY`. */
  direct?: boolean;
  /** For a request that takes no proxy. It then gets a connection of its own. */
  lookup?: LookupFunction | undefined;
  /** `onTimeout` is called when the other side has sent nothing for `ms`. It should abort `signal`. */
  idle?: { ms: number; onTimeout: () => void };
}

/**
 * One request, with no redirect followed. Not `fetch`, which takes several times the CPU, and would unzip a file that
 * its server labels `Content-Encoding: gzip` and so change its checksum.
 */
export function send(
  url: URL,
  { headers, json, put, signal, direct, lookup, idle }: RequestOptions,
): Promise<IncomingMessage> {
  const isSecure = url.protocol === "https:";
  return new Promise((resolve, reject) => {
    const proxied = direct ? undefined : proxyAgentFor(url, process.env, signal);
    const way =
      proxied || !lookup ? { agent: proxied ?? DIRECT[isSecure ? "https" : "http"] } : { agent: false, lookup };
    const request = (isSecure ? httpsRequest : httpRequest)(url, {
      method: put ? "PUT" : json ? "POST" : "GET",
      headers: { ...(json && { "content-type": "application/json" }), ...headers },
      ...way,
      timeout: idle?.ms,
      signal,
    });
    if (idle !== undefined) {
      // Node's own timeout starts with the socket, which a silent proxy never gives.
      const tunnelling = setTimeout(idle.onTimeout, idle.ms).unref();
      request.on("socket", () => clearTimeout(tunnelling)).on("timeout", idle.onTimeout);
    }
    request.on("error", reject).on("response", (response) => {
      if (!isSecure || response.socket instanceof TLSSocket) return resolve(response);
      // The agent passes a proxy's refusal of the tunnel off as the host's answer.
      reject(Object.assign(new Error("The proxy refused."), { code: `the proxy answered ${response.statusCode}` }));
      response.destroy();
    });
    if (put instanceof Readable) put.on("error", (error) => request.destroy(error)).pipe(request);
    else request.end(put ?? (json && JSON.stringify(json)));
  });
}

export class BodyTooLarge extends Error {}

/** Throws `BodyTooLarge` as soon as the body passes `maxBytes`. */
export async function* limited<Chunk extends Uint8Array>(
  body: AsyncIterable<Chunk>,
  maxBytes: number,
): AsyncIterable<Chunk> {
  let bytes = 0;
  for await (const chunk of body) {
    if ((bytes += chunk.length) > maxBytes) throw new BodyTooLarge();
    yield chunk;
  }
}

/** Undefined for a body of more than `maxBytes`. */
export function readAtMost(body: AsyncIterable<Buffer>, maxBytes: number): Promise<Buffer | undefined> {
  return buffer(limited(body, maxBytes)).catch((error: unknown) => {
    if (error instanceof BodyTooLarge) return undefined;
    throw error;
  });
}
