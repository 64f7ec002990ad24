import type { Hono, Context } from "hono";
import { auth } from "hono/utils/basic-auth";
import type { Services } from "../../../src/demo/github/api/call.ts";
import {
  BAD_TOKEN,
  gitRouter,
  namedRepository,
  NO_REPOSITORY,
  NO_WRITES,
  packet,
  readAccess,
  recordViolation,
  refuseGit,
  servePackets,
  serviceOf,
  type GitAccess,
} from "../../../src/demo/github/git-http.ts";
import { allows } from "../../../src/demo/github/permissions.ts";
import { withFault, type FaultRequest } from "./faults.ts";
import { storeOf } from "./git-store.ts";
import { isPersonal } from "./personal-tokens.ts";
import type { FullServices } from "./services.ts";

export function gitRequest({ credentials }: Services, { req }: Context, route: "git" | "lfs"): FaultRequest {
  const byPerson = isPersonal(credentials, auth(req.raw)?.password ?? "");
  return { method: req.method, route, path: req.path, byPerson };
}

/** Who may fetch and push, for git and LFS alike. Anyone may read a public repository, and only people may write. */
export function gitAccess(services: FullServices, context: Context, writes: boolean): GitAccess {
  const login = auth(context.req.raw);
  const repository = namedRepository(services.site, context);
  const token = login && services.credentials.token(login.password);
  const early = services.misbehaviour.earlyRefusal(token, context.req);
  if (early === "unknown") return BAD_TOKEN;
  if (early === "ungranted" && !repository?.isPublic) return NO_REPOSITORY;
  if (repository?.isPublic && !writes && (login === undefined || token)) return { ok: true, repository, token };
  const access = recordViolation(services, context, readAccess(services, context));
  if (!access.ok || !writes || (token && allows(token.permissions, "contents:write"))) return access;
  const violation = token?.user === undefined ? "only fetching is served" : undefined;
  return recordViolation(services, context, { ...NO_WRITES, violation });
}

/** Git with faults, replicas and people's pushes. */
export function fullGitRouter(services: FullServices): Hono {
  return gitRouter((context) => {
    const request = gitRequest(services, context, "git");
    return withFault(services.misbehaviour.faultOf(request, "read"), context, () => serve(services, context, request));
  });
}

async function serve(services: FullServices, context: Context, request: FaultRequest): Promise<Response> {
  const service = serviceOf(context);
  const access = gitAccess(services, context, service === "git-receive-pack");
  if (!access.ok) return refuseGit(context, access);
  const { repository } = access;
  const pusher = service === "git-receive-pack" ? access.token?.user : undefined;
  if (pusher !== undefined) {
    return servePackets(context, service, (sent) =>
      sent
        ? services.driver(repository).receive(pusher, sent)
        : storeOf(repository).receivePack(undefined, repository.defaultBranch),
    );
  }
  const { git } = services.replicas.siteFor(request).repository(repository.owner, repository.name) ?? repository;
  return servePackets(context, service, async (sent, protocol) => {
    const early = sent && wanted(sent).find((sha) => repository.git.find(sha) && !git.find(sha));
    // What git's own upload-pack answers when it lacks the object.
    return early === undefined ? git.uploadPack(protocol, sent) : packet(`ERR upload-pack: not our ref ${early}`);
  });
}

function wanted(request: Uint8Array): string[] {
  return (
    Buffer.from(request)
      .toString("latin1")
      .match(/(?<=want )[0-9a-f]{40}/g) ?? []
  );
}
