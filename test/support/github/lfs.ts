import { randomUUID } from "node:crypto";
import { Hono, type Context } from "hono";
import { z } from "zod";
import type { RepositoryRecord } from "../../../src/demo/github/records.ts";
import { oidOf } from "./driving/repository.ts";
import { withFault } from "./faults.ts";
import { gitAccess, gitRequest } from "./git-http.ts";
import type { FullServices } from "./services.ts";

const MEDIA_TYPE = "application/vnd.git-lfs+json";
/** The protocol allows a 413. That GitHub's limit is 100 is [unverified]. */
const MAX_OBJECTS = 100;

const Batch = z.object({
  operation: z.enum(["download", "upload"]),
  objects: z.array(z.object({ oid: z.string().regex(/^[0-9a-f]{64}$/), size: z.int().min(0) })),
});

function reply(status: number, body: object): Response {
  const challenge = status === 401 && { "lfs-authenticate": 'Basic realm="GitHub"' };
  return new Response(JSON.stringify(body), { status, headers: { "content-type": MEDIA_TYPE, ...challenge } });
}

/**
 * Git LFS's batch API and basic transfers, as in docs/api/batch.md of git-lfs/git-lfs. A transfer has a credential of
 * its own, good for one object: the protocol allows it, and that GitHub does so is [unverified].
 */
export function lfsRouter(services: FullServices): Hono {
  const grants = new Map<string, { repository: RepositoryRecord; oid: string; operation: string }>();
  const serveBatch = async (context: Context): Promise<Response> => {
    const { req } = context;
    if (!req.header("accept")?.startsWith(MEDIA_TYPE)) return reply(406, { message: `Accept ${MEDIA_TYPE}.` });
    const batch = Batch.safeParse(await req.json().catch(() => undefined));
    if (!batch.success) return reply(422, { message: "Validation error" });
    const { operation, objects } = batch.data;
    const access = gitAccess(services, context, operation === "upload");
    if (!access.ok) return reply(access.status, { message: access.message });
    if (objects.length > MAX_OBJECTS) return reply(413, { message: `More than ${MAX_OBJECTS} objects specified.` });

    const { repository } = access;
    const answers = objects.map(({ oid, size }) => {
      const present = services.driver(repository).lfsObjects.has(oid);
      if (operation === "upload" && present) return { oid, size };
      if (operation === "download" && !present)
        return { oid, size, error: { code: 404, message: "Object does not exist on the server" } };
      const authorization = `RemoteAuth ${randomUUID()}`;
      grants.set(authorization, { repository, oid, operation });
      const href = `${services.site.url}/storage/lfs/${repository.id}/objects/${oid}`;
      const action = { href, header: { Authorization: authorization }, expires_in: 3600 };
      return { oid, size, authenticated: true, actions: { [operation]: action } };
    });
    return reply(200, { transfer: "basic", objects: answers, hash_algo: "sha256" });
  };
  return new Hono()
    .post("/:owner/:repo/info/lfs/objects/batch", (context) => {
      const fault = services.misbehaviour.faultOf(gitRequest(services, context, "lfs"), "read");
      return withFault(fault, context, () => serveBatch(context));
    })
    .post("/:owner/:repo/info/lfs/locks/verify", (context) => {
      const access = gitAccess(services, context, true);
      return access.ok ? reply(200, { ours: [], theirs: [] }) : reply(access.status, { message: access.message });
    })
    .on(["GET", "PUT"], "/storage/lfs/:id/objects/:oid", async ({ req }) => {
      const grant = grants.get(req.header("authorization") ?? "");
      if (grant?.oid !== req.param("oid") || grant.operation !== (req.method === "PUT" ? "upload" : "download"))
        return reply(403, { message: "Access not granted." });
      const { repository, oid } = grant;
      if (req.method !== "PUT") {
        const content = services.driver(repository).lfsObjects.get(oid);
        return content === undefined ? reply(404, { message: "Not Found" }) : new Response(content);
      }
      const content = new Uint8Array(await req.arrayBuffer());
      if (oidOf(content) !== oid) return reply(422, { message: "The content does not match its oid." });
      services.driver(repository).lfsObjects.set(oid, content);
      return new Response(null);
    });
}
