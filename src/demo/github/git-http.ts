import { gunzipSync } from "node:zlib";
import { Hono, type Context } from "hono";
import type { Gateway } from "./api/gateway.ts";
import { faultResponse } from "./faults.ts";
import { gitAccess } from "./git-access.ts";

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

async function serve(gateway: Gateway, context: Context): Promise<Response> {
  const { services } = gateway;
  const { req } = context;
  const service =
    (req.param("service") ?? req.query("service")) === "git-upload-pack" ? "git-upload-pack" : "git-receive-pack";
  const access = gitAccess(gateway, context, service === "git-receive-pack");
  if (!access.ok) {
    if (access.status === 401) context.header("www-authenticate", 'Basic realm="GitHub"');
    return context.text(access.message, access.status);
  }
  const { repository } = access;
  const pusher = service === "git-receive-pack" ? access.user : undefined;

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
