import { buffer } from "node:stream/consumers";
import { code } from "../../src/domain/text/text.ts";
import { saveWithSha256 } from "../files/checksums.ts";
import { type TransferFailure, transfer, type TransferOptions } from "../network/transfer.ts";
import { DownloadRefused, DownloadUnreachable } from "./failures.ts";

const MAX_REDIRECTS = 5;
const SILENCE_MS = 60_000;
const MAX_TEXT_BYTES = 16 * 2 ** 20;
const MAX_ASSET_BYTES = 512 * 2 ** 20;

export interface Resource {
  url: string;
  /**
   * For messages: what it is, and what to do when it is not there. An address can hold a signature, so none is shown.
   */
  title: string;
  remedy: string;
  accept?: string;
  /** Sent to the origin of `url`, and to no other that it redirects to. */
  token?: string | undefined;
}

function explain(failure: TransferFailure, url: URL, { title, remedy }: Resource, maxBytes: number): Error {
  const host = code(url.host);
  const unreachable = (why: string): DownloadUnreachable =>
    new DownloadUnreachable(
      `${title} could not be fetched: ${host} ${why}.`,
      `Check that ${host} can be reached from where the stack runs, then plan again.`,
    );
  switch (failure.kind) {
    case "busy":
      return unreachable(`answered ${failure.status}`);
    case "late":
      return unreachable("fell silent");
    case "broken":
      return unreachable(`failed (${failure.fault})`);
    case "refused":
      return new DownloadRefused(`${title} is not there: ${host} answered ${failure.status}.`, remedy);
    case "too-large":
      return new DownloadRefused(`${title} is larger than ${maxBytes / 2 ** 20} MiB.`, remedy);
    case "too-many-redirects":
      return new DownloadRefused(`${title} redirects too often, or away from HTTPS.`, remedy);
  }
}

function get<T>(
  resource: Resource,
  maxBytes: number,
  signal: AbortSignal,
  read: (body: AsyncIterable<Buffer>, url: URL) => Promise<T>,
): Promise<T> {
  const { accept = "*/*", token } = resource;
  const start = new URL(resource.url);
  const options: TransferOptions = {
    maxBytes,
    maxRedirects: MAX_REDIRECTS,
    silenceMs: SILENCE_MS,
    headers: { accept },
    credentials: token ? { authorization: `Bearer ${token}` } : {},
    follow(location, from) {
      const url = new URL(location, from);
      if (url.protocol === "https:" || url.protocol === start.protocol) return url;
      throw explain({ kind: "too-many-redirects" }, from, resource, maxBytes);
    },
    explain: (failure, url) => explain(failure, url, resource, maxBytes),
  };
  return transfer(start, options, signal, read);
}

export function getBytes(resource: Resource, signal: AbortSignal): Promise<Buffer> {
  return get(resource, MAX_TEXT_BYTES, signal, (body) => buffer(body));
}

export async function getText(resource: Resource, signal: AbortSignal): Promise<string> {
  return (await getBytes(resource, signal)).toString();
}

/** The address at which the resource's redirects end. */
export function locate(resource: Resource, signal: AbortSignal): Promise<URL> {
  return get(resource, Infinity, signal, async (_, url) => url);
}

/** Gives the SHA-256 of what it wrote. */
export function getFile(resource: Resource, file: string, signal: AbortSignal): Promise<string> {
  return get(resource, MAX_ASSET_BYTES, signal, (body) => saveWithSha256(body, file));
}
