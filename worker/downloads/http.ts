import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { buffer } from "node:stream/consumers";
import { code } from "../../src/core/text.ts";
import { faultName } from "../faults.ts";
import { DownloadRefused, DownloadUnreachable } from "./failures.ts";

const MAX_REDIRECTS = 5;
const SILENCE_MS = 60_000;
const MAX_TEXT_BYTES = 4 * 2 ** 20;
export const MAX_ASSET_BYTES = 512 * 2 ** 20;

export interface Resource {
  url: string;
  /** For messages: what it is, and what to do when it is not there. An address can hold a signature, so none is shown. */
  title: string;
  remedy: string;
  accept?: string;
  /** Sent to the origin of `url`, and to no other that it redirects to. */
  token?: string | undefined;
}

function unreachable({ title }: Resource, url: URL, why: string): DownloadUnreachable {
  const remedy = `Check that ${code(url.host)} can be reached from where the stack runs, then plan again.`;
  return new DownloadUnreachable(`${title} could not be fetched: ${code(url.host)} ${why}.`, remedy);
}

function checkStatus({ status, headers }: Response, resource: Resource, url: URL): void {
  const limited = status === 429 || (status === 403 && headers.get("x-ratelimit-remaining") === "0");
  if (status >= 500 || status === 408 || limited) throw unreachable(resource, url, `answered ${status}`);
  if (status === 200) return;
  throw new DownloadRefused(`${resource.title} is not there: ${code(url.host)} answered ${status}.`, resource.remedy);
}

/** `read` gets the body, and the address that served it. */
async function get<T>(
  resource: Resource,
  maxBytes: number,
  signal: AbortSignal,
  read: (body: AsyncIterable<Uint8Array>, url: URL) => Promise<T>,
): Promise<T> {
  const start = new URL(resource.url);
  const done = new AbortController();
  const silence = setTimeout(() => done.abort(), SILENCE_MS);
  async function* bounded({ body, headers }: Response): AsyncGenerator<Uint8Array> {
    const tooLarge = new DownloadRefused(
      `${resource.title} is larger than ${maxBytes / 2 ** 20} MiB.`,
      resource.remedy,
    );
    if (Number(headers.get("content-length")) > maxBytes) throw tooLarge;
    let bytes = 0;
    for await (const chunk of body ?? []) {
      if ((bytes += chunk.length) > maxBytes) throw tooLarge;
      silence.refresh();
      yield chunk;
    }
  }
  let url = start;
  try {
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects += 1) {
      const headers = new Headers({ "user-agent": "planlock", accept: resource.accept ?? "*/*" });
      if (resource.token && url.origin === start.origin) headers.set("authorization", `Bearer ${resource.token}`);
      const response = await fetch(url, {
        headers,
        redirect: "manual",
        signal: AbortSignal.any([signal, done.signal]),
      });
      const location = response.headers.get("location");
      if (location === null || response.status < 300 || response.status >= 400) {
        checkStatus(response, resource, url);
        return await read(bounded(response), url);
      }
      url = new URL(location, url);
      if (url.protocol !== "https:" && url.protocol !== start.protocol) break;
    }
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof DownloadRefused || error instanceof DownloadUnreachable) throw error;
    throw unreachable(resource, url, done.signal.aborted ? "fell silent" : `failed (${faultName(error)})`);
  } finally {
    clearTimeout(silence);
    done.abort();
  }
  throw new DownloadRefused(`${resource.title} redirects too often, or away from HTTPS.`, resource.remedy);
}

export function getText(resource: Resource, signal: AbortSignal): Promise<string> {
  return get(resource, MAX_TEXT_BYTES, signal, async (body) => (await buffer(body)).toString());
}

/** Where its redirects end. */
export function locate(resource: Resource, signal: AbortSignal): Promise<URL> {
  return get(resource, Infinity, signal, async (_, url) => url);
}

/** Gives the SHA-256 of what it wrote. */
export function getFile(resource: Resource, file: string, signal: AbortSignal): Promise<string> {
  return get(resource, MAX_ASSET_BYTES, signal, async (body) => {
    const hash = createHash("sha256");
    async function* hashed(): AsyncGenerator<Uint8Array> {
      for await (const chunk of body) {
        hash.update(chunk);
        yield chunk;
      }
    }
    await pipeline(hashed, createWriteStream(file, { flags: "wx", mode: 0o600 }));
    return hash.digest("hex");
  });
}
