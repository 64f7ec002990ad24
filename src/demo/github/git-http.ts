import { gunzipSync } from "node:zlib";
import { Hono, type Context } from "hono";
import { auth } from "hono/utils/basic-auth";
import type { Gateway } from "./api/gateway.ts";
import { covers } from "./credentials.ts";
import { faultResponse } from "./faults.ts";
import { allows, GIT_PERMISSION } from "./permissions.ts";

const ADVERTISEMENT_HEADING = "001e# service=git-upload-pack\n0000";

/** Git's smart HTTP protocol, for fetching only. */
export function gitRouter(gateway: Gateway): Hono {
  const handle = async (context: Context): Promise<Response> => {
    const { method, path, raw } = context.req;
    const fault = gateway.controls.fault?.({ method, route: "git", path });
    return fault ? faultResponse(fault, raw) : serve(gateway, context);
  };
  return new Hono()
    .get("/:owner/:repo/info/refs", handle)
    .post("/:owner/:repo/:service{git-(?:upload|receive)-pack}", handle);
}

async function serve({ services, violations }: Gateway, context: Context): Promise<Response> {
  const { req } = context;
  const refuse = (status: 403 | 404, message: string, violation: string): Response => {
    violations.push(`${req.method} ${req.path}: ${violation}`);
    return context.text(message, status);
  };

  const login = auth(req.raw);
  const token = login?.username === "x-access-token" ? services.credentials.token(login.password) : undefined;
  if (!token) return context.text("Invalid username or token.", 401, { "www-authenticate": 'Basic realm="GitHub"' });
  const repository = services.site.repository(req.param("owner") ?? "", req.param("repo")?.replace(/\.git$/, "") ?? "");
  if (!repository) return context.text("Repository not found.", 404);
  if (!covers(token, repository)) return refuse(404, "Repository not found.", "the token is for other repositories");
  if (!allows(token.permissions, GIT_PERMISSION)) return refuse(403, "Access not granted.", `needs ${GIT_PERMISSION}`);
  if ((req.param("service") ?? req.query("service")) !== "git-upload-pack") {
    return refuse(403, "Write access to repository not granted.", "only fetching is served");
  }

  const protocol = req.header("git-protocol") ?? "";
  if (req.method === "GET") {
    const refs = await repository.git.uploadPack(protocol, undefined);
    return packets("advertisement", Buffer.concat([Buffer.from(ADVERTISEMENT_HEADING), refs]));
  }
  const body = await req.arrayBuffer().catch(() => undefined);
  if (!body) return context.text("The request ended early.", 400);
  const request = req.header("content-encoding") === "gzip" ? gunzipSync(body) : new Uint8Array(body);
  return packets("result", await repository.git.uploadPack(protocol, request));
}

function packets(kind: "advertisement" | "result", body: Uint8Array): Response {
  return new Response(body, {
    headers: { "content-type": `application/x-git-upload-pack-${kind}`, "cache-control": "no-cache" },
  });
}
