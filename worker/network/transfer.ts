import type { IncomingMessage } from "node:http";
import type { LookupFunction } from "node:net";
import { ExplainedFault, faultName } from "../faults.ts";
import { BodyTooLarge, limited, send } from "./http.ts";

const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const HEADERS = { "user-agent": "planlock", accept: "*/*", "accept-encoding": "identity", connection: "close" };

export type TransferFailure =
  /** Another attempt may work after these three. */
  | { kind: "busy"; status: number }
  | { kind: "late" }
  | { kind: "broken"; fault: string }
  | { kind: "refused"; status: number }
  | { kind: "too-large" }
  | { kind: "too-many-redirects" };

export interface TransferOptions {
  /** Posted to each address. */
  json?: object;
  headers?: Record<string, string>;
  /** Headers for the first address's origin, and for no other that it redirects to. */
  credentials?: Record<string, string>;
  maxBytes: number;
  maxRedirects: number;
  silenceMs: number;
  /** For the whole, with all its redirects. */
  deadlineMs?: number;
  /** Where a redirect leads. It throws an `ExplainedFault` for an address that must not be asked. Null follows none. */
  follow: ((location: string, from: URL) => URL) | null;
  /** Asked before each request. It throws as `follow` does, or gives the addresses to connect to. */
  check?: ((url: URL) => Promise<LookupFunction>) | undefined;
  /** The error to throw. `url` is the address that was asked last. */
  explain: (failure: TransferFailure, url: URL) => Error;
}

function failureOf(
  { statusCode: status = 0, headers }: IncomingMessage,
  maxBytes: number,
): TransferFailure | undefined {
  const isRateLimited = status === 429 || (status === 403 && headers["x-ratelimit-remaining"] === "0");
  // A 407 is the proxy's, and says nothing of the file.
  if (status >= 500 || status === 407 || status === 408 || isRateLimited) return { kind: "busy", status };
  if (status !== 200) return { kind: "refused", status };
  return Number(headers["content-length"]) > maxBytes ? { kind: "too-large" } : undefined;
}

/**
 * The one download behind packages, binaries, engines and Git LFS. `read` is given the body, and the address that
 * served it. Throws what `explain` or `follow` give, or the signal's reason.
 */
export async function transfer<T>(
  start: URL,
  {
    json,
    headers,
    credentials,
    maxBytes,
    maxRedirects,
    silenceMs,
    deadlineMs,
    follow,
    check,
    explain,
  }: TransferOptions,
  signal: AbortSignal,
  read: (body: AsyncIterable<Buffer>, url: URL) => Promise<T>,
): Promise<T> {
  const late = new AbortController();
  const giveUp = (): void => late.abort();
  const timer = deadlineMs === undefined ? undefined : setTimeout(giveUp, deadlineMs);
  const request = { json, signal: AbortSignal.any([signal, late.signal]), idle: { ms: silenceMs, onTimeout: giveUp } };
  let url = start;
  let failure: TransferFailure | undefined;
  try {
    for (let redirects = 0; redirects <= maxRedirects && failure === undefined; redirects += 1) {
      const own = url.origin === start.origin ? credentials : {};
      const lookup = await check?.(url);
      const response = await send(url, { ...request, lookup, headers: { ...HEADERS, ...headers, ...own } });
      try {
        const { location } = response.headers;
        if (follow !== null && location !== undefined && REDIRECTS.has(response.statusCode ?? 0)) {
          url = follow(location, url);
          continue;
        }
        failure = failureOf(response, maxBytes);
        if (failure === undefined) return await read(limited<Buffer>(response, maxBytes), url);
      } finally {
        response.destroy();
      }
    }
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof ExplainedFault) throw error;
    if (error instanceof BodyTooLarge) failure = { kind: "too-large" };
    else failure = late.signal.aborted ? { kind: "late" } : { kind: "broken", fault: faultName(error) };
  } finally {
    clearTimeout(timer);
  }
  throw explain(failure ?? { kind: "too-many-redirects" }, url);
}
