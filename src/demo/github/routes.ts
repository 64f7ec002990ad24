import { clientFault, inPull, inRepository, type Call, type Reply, type TokenCall } from "./api/call.ts";
import { createCheckRun, listCheckRuns, updateCheckRun } from "./api/checks.ts";
import { compareCommits } from "./api/compare.ts";
import { answerQuery } from "./api/graphql.ts";
import { getBranch } from "./api/protection.ts";
import { getPull, listPulls, listReviews } from "./api/pulls.ts";
import { getContent, getPermission, getRef, getRepository } from "./api/repositories.ts";
import type { Permission } from "./permissions.ts";
import * as app from "./api/app.ts";
import * as comments from "./api/comments.ts";
import * as users from "./api/users.ts";

type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

type Handler<Extra> = (call: TokenCall & Extra) => Reply | Promise<Reply>;

/**
 * `route` is the OpenAPI template. Without a permission it takes the App's JWT, else an installation token. `Extra` is
 * what a larger stand-in adds to each call.
 */
export type Route<Extra = unknown> = {
  readonly method: Method;
  readonly route: string;
  /** Its answer to a user access token, where Planlock sends one. */
  readonly asUser?: (call: users.UserCall) => Reply;
} & (
  | { readonly permission: null; readonly anonymous?: true; readonly handle: (call: Call & Extra) => Reply }
  | { readonly permission: Permission; readonly handle: Handler<Extra> }
);

export const GRAPHQL_ROUTE = "/graphql";
export const REPO = "/repos/{owner}/{repo}";
export const COMMENT = `${REPO}/issues/comments/{comment_id}`;
export const PULL_COMMENTS = `${REPO}/issues/{issue_number}/comments`;

/** Only pull requests have comments here, which come under pull_requests and not under issues. */
export const ROUTES: readonly Route[] = [
  {
    method: "POST",
    route: "/app-manifests/{code}/conversions",
    permission: null,
    anonymous: true,
    handle: app.convertManifest,
  },
  asApp("GET", "/app", app.getApp),
  asApp("GET", "/app/hook/config", app.getHookConfig),
  asApp("GET", "/app/installations", app.listInstallations),
  asApp("POST", "/app/installations/{installation_id}/access_tokens", app.createToken),
  asApp("GET", "/app/hook/deliveries", app.listDeliveries),
  asApp("POST", "/app/hook/deliveries/{delivery_id}/attempts", app.redeliver),
  needing("metadata:read", "GET", "/installation/repositories", app.listTokenRepositories),
  forUsers("/user", users.getUser),
  forUsers("/user/installations", users.listInstallations),
  forUsers("/user/installations/{installation_id}/repositories", users.listRepositories),
  { ...needing("metadata:read", "GET", REPO, inRepository(getRepository)), asUser: users.getRepository },
  needing("metadata:read", "GET", `${REPO}/collaborators/{username}/permission`, inRepository(getPermission)),
  needing("metadata:read", "GET", `${REPO}/rules/branches/{branch}`, inRepository(listNothing)),
  needing("statuses:read", "GET", `${REPO}/commits/{ref}/statuses`, inRepository(listNothing)),
  needing("contents:read", "GET", `${REPO}/branches/{branch}`, inRepository(getBranch)),
  needing("contents:read", "GET", `${REPO}/git/ref/{ref}`, inRepository(getRef)),
  needing("contents:read", "GET", `${REPO}/compare/{basehead}`, inRepository(compareCommits)),
  needing("contents:read", "GET", `${REPO}/contents/{path}`, inRepository(getContent)),
  needing("pull_requests:read", "GET", `${REPO}/pulls`, inRepository(listPulls)),
  needing("pull_requests:read", "GET", `${REPO}/pulls/{pull_number}`, inPull(getPull)),
  needing("pull_requests:read", "GET", `${REPO}/pulls/{pull_number}/reviews`, inPull(listReviews)),
  needing("pull_requests:read", "POST", GRAPHQL_ROUTE, answerQuery),
  needing("pull_requests:read", "GET", `${REPO}/issues/comments`, inRepository(comments.listRepositoryComments)),
  needing("pull_requests:read", "GET", PULL_COMMENTS, inPull(comments.listPullComments)),
  needing("pull_requests:write", "POST", PULL_COMMENTS, inPull(comments.createComment)),
  needing("pull_requests:write", "PATCH", COMMENT, comments.inComment(comments.updateComment)),
  needing("pull_requests:write", "DELETE", COMMENT, comments.inComment(comments.removeComment)),
  needing("issues:write", "POST", `${COMMENT}/reactions`, comments.inComment(comments.react)),
  needing("checks:read", "GET", `${REPO}/commits/{ref}/check-runs`, inRepository(listCheckRuns)),
  needing("checks:write", "POST", `${REPO}/check-runs`, inRepository(createCheckRun)),
  needing("checks:write", "PATCH", `${REPO}/check-runs/{check_run_id}`, inRepository(updateCheckRun)),
];

/** The demo has no rulesets and no commit statuses. */
function listNothing(): Reply {
  return { status: 200, body: [] };
}

export function asApp<Extra>(method: Method, route: string, handle: (call: Call & Extra) => Reply): Route<Extra> {
  return { method, route, permission: null, handle };
}

function forUsers(route: string, asUser: (call: users.UserCall) => Reply): Route {
  return {
    ...needing("metadata:read", "GET", route, () => clientFault(403, "Resource not accessible by integration")),
    asUser,
  };
}

export function needing<Extra>(
  permission: Permission,
  method: Method,
  route: string,
  handle: Handler<Extra>,
): Route<Extra> {
  return { method, route, permission, handle };
}
