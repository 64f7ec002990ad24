import { gunzipSync } from "node:zlib";
import { Hono, type Context } from "hono";
import { auth } from "hono/utils/basic-auth";
import type { Gateway } from "./api/gateway.ts";
import { covers } from "./credentials.ts";
import { faultResponse } from "./faults.ts";
import { allows, GIT_PERMISSION } from "./permissions.ts";

const HEADINGS = {
  "git-upload-pack": "001e# service=git-upload-pack\n0000",
  "git-receive-pack": "001f# service=git-receive-pack\n0000",
};

/** Git's smart HTTP protocol. Only people may push. */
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
  const token = login && services.credentials.token(login.password);
  if (!token || (token.user === undefined && login.username !== "x-access-token"))
    return context.text("Invalid username or token.", 401, { "www-authenticate": 'Basic realm="GitHub"' });
  const repository = services.site.repository(req.param("owner") ?? "", req.param("repo")?.replace(/\.git$/, "") ?? "");
  if (!repository) return context.text("Repository not found.", 404);
  if (!covers(token, repository)) return refuse(404, "Repository not found.", "the token is for other repositories");
  if (!allows(token.permissions, GIT_PERMISSION)) return refuse(403, "Access not granted.", `needs ${GIT_PERMISSION}`);
  const service =
    (req.param("service") ?? req.query("service")) === "git-upload-pack" ? "git-upload-pack" : "git-receive-pack";
  const pusher = service === "git-receive-pack" ? token.user : undefined;
  if (service === "git-receive-pack" && !allows(token.permissions, "contents:write")) {
    const message = "Write access to repository not granted.";
    return pusher === undefined ? refuse(403, message, "only fetching is served") : context.text(message, 403);
  }

  const { git, defaultBranch } = repository;
  const protocol = req.header("git-protocol") ?? "";
  if (req.method === "GET") {
    const refs = await (pusher === undefined
      ? git.uploadPack(protocol, undefined)
      : git.receivePack(undefined, defaultBranch));
    return packets(`${service}-advertisement`, Buffer.concat([Buffer.from(HEADINGS[service]), refs]));
  }
  const body = await req.arrayBuffer().catch(() => undefined);
  if (!body) return context.text("The request ended early.", 400);
  const request = req.header("content-encoding") === "gzip" ? gunzipSync(body) : new Uint8Array(body);
  const result =
    pusher === undefined ? git.uploadPack(protocol, request) : services.driver(repository).receive(pusher, request);
  return packets(`${service}-result`, await result);
}

function packets(type: string, body: Uint8Array): Response {
  return new Response(body, { headers: { "content-type": `application/x-${type}`, "cache-control": "no-cache" } });
}
