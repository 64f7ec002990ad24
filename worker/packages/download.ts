import { get as getPlainly, type IncomingMessage } from "node:http";
import { get as getSecurely } from "node:https";
import { faultName } from "../faults.ts";
import { admit, type AllowedHosts } from "./hosts.ts";
import { MIB, type PackageLimits, SMALLER_REMEDY } from "./limits.ts";
import { PackageRefused, PackageUnreachable, quoted } from "./refusal.ts";

const REDIRECTS = new Set([301, 302, 303, 307, 308]);

/** Not `fetch`, which would unzip a .tgz that its server labels `Content-Encoding: gzip`, and so change its checksum. */
function request(url: URL, silenceMs: number, onSilence: () => void, signal: AbortSignal): Promise<IncomingMessage> {
  const get = url.protocol === "https:" ? getSecurely : getPlainly;
  const headers = { "user-agent": "planlock", accept: "*/*", "accept-encoding": "identity" };
  return new Promise((resolve, reject) => {
    get(url, { headers, signal, agent: false, timeout: silenceMs }, resolve)
      .on("timeout", onSilence)
      .on("error", reject);
  });
}

async function bodyOf(response: IncomingMessage, url: URL, maxBytes: number): Promise<Buffer> {
  const status = response.statusCode ?? 0;
  if (status >= 500 || status === 429 || status === 408) {
    throw new PackageUnreachable(url.host, `is busy or failing (status ${status})`);
  }
  if (status !== 200) {
    const remedy = "Check `source.url`, and that the package is published and can be read without credentials.";
    throw new PackageRefused(`${quoted(url.host)} answered the request for the package with status ${status}.`, remedy);
  }
  const tooLarge = new PackageRefused(`The package is larger than ${maxBytes / MIB} MiB.`, SMALLER_REMEDY);
  if (Number(response.headers["content-length"]) > maxBytes) throw tooLarge;
  const chunks: Buffer[] = [];
  let bytes = 0;
  const body: AsyncIterable<Buffer> = response;
  for await (const chunk of body) {
    if ((bytes += chunk.length) > maxBytes) throw tooLarge;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** `start` has been admitted. No redirect is followed before it is too. */
export async function download(
  start: URL,
  hosts: AllowedHosts,
  limits: PackageLimits,
  signal: AbortSignal,
): Promise<Buffer> {
  const late = new AbortController();
  const giveUp = (): void => late.abort();
  const timer = setTimeout(giveUp, limits.downloadMs);
  let url = start;
  try {
    for (let redirects = 0; redirects <= limits.redirects; redirects += 1) {
      const response = await request(url, limits.silenceMs, giveUp, AbortSignal.any([signal, late.signal]));
      try {
        const { location } = response.headers;
        if (location === undefined || !REDIRECTS.has(response.statusCode ?? 0)) {
          return await bodyOf(response, url, limits.compressedBytes);
        }
        url = admit(location, hosts, url);
      } finally {
        response.destroy();
      }
    }
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof PackageRefused || error instanceof PackageUnreachable) throw error;
    const what = late.signal.aborted ? "did not send it in time" : `cannot be reached or trusted (${faultName(error)})`;
    throw new PackageUnreachable(url.host, what);
  } finally {
    clearTimeout(timer);
  }
  const summary = `The package's address redirects more than ${limits.redirects} times.`;
  throw new PackageRefused(summary, "Set `source.url` to the address that serves the file.");
}
