import { get as getPlainly, type IncomingMessage } from "node:http";
import { get as getSecurely } from "node:https";
import { TLSSocket } from "node:tls";
import { proxyAgentFor } from "../../src/config/network/proxy-agents.ts";
import { ExplainedFault, faultName } from "../faults.ts";

const REDIRECTS = new Set([301, 302, 303, 307, 308]);

export type Trouble =
  /** Another attempt may work after these three. */
  | { kind: "busy"; status: number }
  | { kind: "late" }
  | { kind: "broken"; fault: string }
  | { kind: "refused"; status: number }
  | { kind: "too-large" }
  | { kind: "too-many-redirects" };

export interface Terms {
  maxBytes: number;
  maxRedirects: number;
  silenceMs: number;
  /** For the whole, with all its redirects. */
  deadlineMs?: number;
  headersFor?(url: URL): Record<string, string>;
  /** Where a redirect leads. It throws for an address that must not be asked. */
  follow(location: string, from: URL): URL;
  /** `url` is the address that was asked last. */
  explain(trouble: Trouble, url: URL): ExplainedFault;
}

/** Not `fetch`, which would unzip a file that its server labels `Content-Encoding: gzip`, and so change its checksum. */
function request(url: URL, terms: Terms, onSilence: () => void, signal: AbortSignal): Promise<IncomingMessage> {
  const get = url.protocol === "https:" ? getSecurely : getPlainly;
  const usual = { "user-agent": "planlock", accept: "*/*", "accept-encoding": "identity", connection: "close" };
  const headers = { ...usual, ...terms.headersFor?.(url) };
  return new Promise((resolve, reject) => {
    function answered(response: IncomingMessage): void {
      if (url.protocol !== "https:" || response.socket instanceof TLSSocket) return resolve(response);
      // The agent passes a proxy's refusal of the tunnel off as the host's answer.
      reject(Object.assign(new Error("The proxy refused."), { code: `the proxy answered ${response.statusCode}` }));
      response.destroy();
    }
    const agent = proxyAgentFor(url, process.env, signal) ?? false;
    // Node's own timeout starts with the socket, which a silent proxy never gives.
    const tunnelling = setTimeout(onSilence, terms.silenceMs).unref();
    get(url, { headers, signal, agent, timeout: terms.silenceMs }, answered)
      .on("socket", () => clearTimeout(tunnelling))
      .on("timeout", onSilence)
      .on("error", reject);
  });
}

function troubleWith({ statusCode: status = 0, headers }: IncomingMessage, maxBytes: number): Trouble | undefined {
  const limited = status === 429 || (status === 403 && headers["x-ratelimit-remaining"] === "0");
  // A 407 is the proxy's, and says nothing of the file.
  if (status >= 500 || status === 407 || status === 408 || limited) return { kind: "busy", status };
  if (status !== 200) return { kind: "refused", status };
  return Number(headers["content-length"]) > maxBytes ? { kind: "too-large" } : undefined;
}

async function* bounded(body: AsyncIterable<Buffer>, url: URL, terms: Terms): AsyncGenerator<Buffer> {
  let bytes = 0;
  for await (const chunk of body) {
    if ((bytes += chunk.length) > terms.maxBytes) throw terms.explain({ kind: "too-large" }, url);
    yield chunk;
  }
}

/**
 * The one GET behind packages, binaries and engines. `read` is given the body, and the address that served it. Throws
 * what `terms` give, or the signal's reason.
 */
export async function transfer<T>(
  start: URL,
  terms: Terms,
  signal: AbortSignal,
  read: (body: AsyncIterable<Buffer>, url: URL) => Promise<T>,
): Promise<T> {
  const late = new AbortController();
  const giveUp = (): void => late.abort();
  const timer = terms.deadlineMs === undefined ? undefined : setTimeout(giveUp, terms.deadlineMs);
  let url = start;
  try {
    for (let redirects = 0; redirects <= terms.maxRedirects; redirects += 1) {
      const response = await request(url, terms, giveUp, AbortSignal.any([signal, late.signal]));
      try {
        const { location } = response.headers;
        if (location !== undefined && REDIRECTS.has(response.statusCode ?? 0)) {
          url = terms.follow(location, url);
          continue;
        }
        const trouble = troubleWith(response, terms.maxBytes);
        if (trouble !== undefined) throw terms.explain(trouble, url);
        return await read(bounded(response, url, terms), url);
      } finally {
        response.destroy();
      }
    }
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof ExplainedFault) throw error;
    throw terms.explain(late.signal.aborted ? { kind: "late" } : { kind: "broken", fault: faultName(error) }, url);
  } finally {
    clearTimeout(timer);
  }
  throw terms.explain({ kind: "too-many-redirects" }, url);
}
