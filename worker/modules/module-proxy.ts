import { randomBytes } from "node:crypto";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import { basicCredential } from "../../src/discovery/git/git.ts";
import type { Problem } from "../../src/domain/text/problem.ts";
import type { ModuleAccess } from "../../src/protocol/runs/messages.ts";
import { LFS_MEDIA_TYPE } from "../checkout/lfs-cache.ts";
import { isTransient, GITHUB_RETRY_MS, retryGitHub } from "../network/github-retry.ts";
import { limited, readAtMost } from "../network/http.ts";
import { isSame, listenOnLoopback } from "../network/loopback.ts";
import { gitHubRewrites, type Rewrite } from "./url-rewrites.ts";

export const MAX_REQUEST_BYTES = 8 * 1024 * 1024;
const MAX_RESPONSE_BYTES = 2048 * 1024 * 1024;
const MAX_FETCHES_AT_ONCE = 8;
const FETCH_MS = 15 * 60_000;

const SERVICES = new Map([
  ["info/refs?service=git-upload-pack", "GET"],
  // The token only reads, so GitHub refuses a batch of uploads.
  ["info/lfs/objects/batch", "POST"],
  ["git-upload-pack", "POST"],
]);
const PASSED_HEADERS = ["git-protocol", "accept", "content-type", "content-encoding"];
const OUTAGE_REMEDY = "Check that workers can reach GitHub, then comment `/plan`.";

export interface ModuleProxy {
  url: string;
  port: number;
  rewrites: Rewrite[];
  /** To redact. */
  secrets: string[];
  /** A fetch that failed through no fault of the stack's, if there was one. */
  outage(): Problem | undefined;
  close(): Promise<void>;
}

interface Upstream {
  url: string;
  repository: string;
  credential: string;
  retryMs: number;
}

/** GitHub did not serve a listed repository, and may do so later. */
class Outage extends Error {}

/** Git shows the text of a plain answer, after `remote:`. */
function refuse(response: ServerResponse, status: number, message: string): void {
  response.writeHead(status, { "content-type": "text/plain; charset=utf-8" }).end(`Planlock: ${message}\n`);
}

function explain(status: number, repository: string): string {
  if (status >= 300 && status < 400) return `${repository} has moved. Use its new name, here and in \`modules\`.`;
  const remedy = status >= 500 || status === 429 ? "Try again later." : "Check that the App is installed on it.";
  return `GitHub answered ${status} for ${repository}. ${remedy}`;
}

/** Only the body of a successful answer goes back: an error or a header could repeat the credential. */
async function relay(
  { url, repository, credential, retryMs }: Upstream,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const ended = new AbortController();
  const deadline = setTimeout(() => response.destroy(), FETCH_MS);
  response.once("close", () => {
    clearTimeout(deadline);
    ended.abort();
  });
  const body =
    request.method === "POST"
      ? await readAtMost(request.iterator({ destroyOnReturn: false }), MAX_REQUEST_BYTES)
      : null;
  if (body === undefined) {
    request.resume();
    return refuse(response, 413, "the request is too large for a fetch.");
  }
  const headers = new Headers({ authorization: `Basic ${credential}`, "user-agent": "git/planlock" });
  for (const name of PASSED_HEADERS) {
    const value = request.headers[name];
    if (typeof value === "string") headers.set(name, value);
  }
  const method = body === null ? "GET" : "POST";
  const { signal } = ended;
  const brokenOff = (): never => {
    // Git hanging up is no outage.
    signal.throwIfAborted();
    throw new Outage(`GitHub's answer for ${repository} did not arrive whole. Try again later.`);
  };
  const ask = async (): Promise<{ answer: Response; type: string; text: string | undefined }> => {
    const answer = await fetch(url, { method, headers, body, redirect: "manual", signal }).catch(brokenOff);
    if (isTransient(answer.status, { hasToken: true })) {
      await answer.body?.cancel().catch(() => {});
      throw new Outage(explain(answer.status, repository));
    }
    const type = answer.headers.get("content-type") ?? "";
    const isBatch = answer.status === 200 && type.startsWith(LFS_MEDIA_TYPE);
    return { answer, type, text: isBatch ? await answer.text().catch(brokenOff) : undefined };
  };
  const { answer, type, text } = await retryGitHub(ask, (fault) => fault instanceof Outage, { ms: retryMs, signal });
  if (text !== undefined) {
    if (text.includes(credential)) return refuse(response, 502, "the LFS server's answer holds the token.");
    return void response.writeHead(200, { "content-type": type }).end(text);
  }
  if (answer.status !== 200 || answer.body === null || !type.startsWith("application/x-git-upload-pack-")) {
    return refuse(response, 502, explain(answer.status, repository));
  }
  response.writeHead(200, { "content-type": type, "cache-control": "no-cache" });
  async function* arriving(chunks: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
    try {
      yield* chunks;
    } catch {
      brokenOff();
    }
  }
  await pipeline(limited(arriving(answer.body), MAX_RESPONSE_BYTES), response);
}

/**
 * Lets git fetch the listed repositories without ever holding their token. Other runs share the loopback interface,
 * so the proxy answers only under a random path. The address that it asks is built from the list, never the request.
 */
export async function startModuleProxy(access: ModuleAccess, retryMs = GITHUB_RETRY_MS): Promise<ModuleProxy> {
  const secret = randomBytes(24).toString("hex");
  const credential = basicCredential(access.token);
  const origin = URL.parse(access.gitUrl)?.origin ?? "";
  const listed = access.repositories.map((name) => name.toLowerCase());
  let fetches = 0;
  let outage: Problem | undefined;

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const [, given = "", path = ""] = /^\/([^/]*)\/(.*)$/.exec(request.url ?? "") ?? [];
    if (!isSame(given, secret)) return refuse(response, 404, "not found.");
    const [, name, service = ""] = /^([\w-]+\/[\w.-]+?)(?:\.git)?\/(.*)$/.exec(path) ?? [];
    const repository = listed.find((each) => each === name?.toLowerCase());
    if (repository === undefined) return void response.writeHead(307, { location: `${origin}/${path}` }).end();
    if (SERVICES.get(service) !== request.method) return refuse(response, 403, "modules can only be fetched.");
    if (fetches >= MAX_FETCHES_AT_ONCE) return refuse(response, 429, "too many fetches at once.");
    fetches += 1;
    try {
      const upstream = { url: `${origin}/${repository}.git/${service}`, repository, credential, retryMs };
      await relay(upstream, request, response);
    } catch (fault) {
      if (fault instanceof Outage)
        outage = { summary: `A module could not be fetched: ${fault.message}`, remedy: OUTAGE_REMEDY };
      throw fault;
    } finally {
      fetches -= 1;
    }
  }

  const server = createServer((request, response) => {
    serve(request, response).catch((fault: unknown) => {
      if (response.headersSent) response.destroy();
      else refuse(response, 502, fault instanceof Outage ? fault.message : "the fetch broke off.");
    });
  });
  const url = `http://${await listenOnLoopback(server)}/${secret}`;

  return {
    url,
    port: Number(new URL(url).port),
    rewrites: URL.canParse(origin) ? gitHubRewrites(origin, url, { https: listed.length > 0 }) : [],
    secrets: listed.length > 0 ? [access.token, credential, secret] : [],
    outage: () => outage,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
