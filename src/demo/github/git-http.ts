import { gunzipSync } from "node:zlib";
import { Hono, type Context } from "hono";
import { auth } from "hono/utils/basic-auth";
import type { Services } from "./api/call.ts";
import { covers, type Token } from "./credentials.ts";
import { allows, GIT_PERMISSION } from "./permissions.ts";
import type { RepositoryRecord } from "./records.ts";
import type { Site } from "./site.ts";

type Refused = { ok: false; status: 401 | 403 | 404; message: string; violation?: string | undefined };
export type GitAccess = { ok: true; repository: RepositoryRecord; token: Token | undefined } | Refused;

export type GitService = "git-upload-pack" | "git-receive-pack";

export const BAD_TOKEN: Refused = { ok: false, status: 401, message: "Invalid username or token." };
export const NO_REPOSITORY: Refused = { ok: false, status: 404, message: "Repository not found." };
export const NO_WRITES: Refused = { ok: false, status: 403, message: "Write access to repository not granted." };

/** The two paths of git's smart HTTP protocol. */
export function gitRouter(serve: (context: Context) => Promise<Response>): Hono {
  return new Hono()
    .get("/:owner/:repo/info/refs", serve)
    .post("/:owner/:repo/:service{git-(?:upload|receive)-pack}", serve);
}

export function namedRepository(site: Site, { req }: Context): RepositoryRecord | undefined {
  return site.repository(req.param("owner") ?? "", req.param("repo")?.replace(/\.git$/, "") ?? "");
}

/**
 * An installation token is the password of `x-access-token` and needs `contents`
 * [D choosing-permissions-for-a-github-app]. A repository that it does not cover is not found [R akuity/kargo#5610].
 * The messages are [unverified].
 */
export function readAccess({ site, credentials }: Services, context: Context): GitAccess {
  const login = auth(context.req.raw);
  const token = login && credentials.token(login.password);
  if (!token || (token.secret.startsWith("ghs_") && login.username !== "x-access-token")) return BAD_TOKEN;
  const repository = namedRepository(site, context);
  if (!repository) return NO_REPOSITORY;
  if (!covers(token, repository)) return { ...NO_REPOSITORY, violation: "the token is for other repositories" };
  if (allows(token.permissions, GIT_PERMISSION)) return { ok: true, repository, token };
  return { ok: false, status: 403, message: "Access not granted.", violation: `needs ${GIT_PERMISSION}` };
}

export function recordViolation({ violations }: Services, { req }: Context, access: GitAccess): GitAccess {
  if (!access.ok && access.violation !== undefined) violations.push(`${req.method} ${req.path}: ${access.violation}`);
  return access;
}

export function refuseGit(context: Context, { status, message }: Refused): Response {
  if (status === 401) context.header("www-authenticate", 'Basic realm="GitHub"');
  return context.text(message, status);
}

/** One round of the protocol. `run` gets no request when the client asks for the refs. */
export async function servePackets(
  context: Context,
  service: GitService,
  run: (request: Uint8Array | undefined, protocol: string) => Promise<Uint8Array>,
): Promise<Response> {
  const { req } = context;
  const protocol = req.header("git-protocol") ?? "";
  const packets = (kind: string, ...parts: Uint8Array[]): Response =>
    new Response(Buffer.concat(parts), {
      headers: { "content-type": `application/x-${service}-${kind}`, "cache-control": "no-cache" },
    });
  if (req.method === "GET")
    return packets(
      "advertisement",
      packet(`# service=${service}\n`),
      Buffer.from("0000"),
      await run(undefined, protocol),
    );
  const body = await req.arrayBuffer().catch(() => undefined);
  if (!body) return context.text("The request ended early.", 400);
  const sent = req.header("content-encoding") === "gzip" ? gunzipSync(body) : new Uint8Array(body);
  return packets("result", await run(sent, protocol));
}

export function packet(line: string): Uint8Array {
  return Buffer.from((line.length + 4).toString(16).padStart(4, "0") + line);
}

export function serviceOf({ req }: Context): GitService {
  return (req.param("service") ?? req.query("service")) === "git-upload-pack" ? "git-upload-pack" : "git-receive-pack";
}

/** Fetches are answered by git itself. Nobody can push. */
export async function serveFetch(services: Services, context: Context): Promise<Response> {
  const access = recordViolation(services, context, readAccess(services, context));
  if (!access.ok) return refuseGit(context, access);
  if (serviceOf(context) !== "git-upload-pack") return refuseGit(context, NO_WRITES);
  return servePackets(context, "git-upload-pack", (request, protocol) =>
    access.repository.git.uploadPack(protocol, request),
  );
}
