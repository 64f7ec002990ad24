import { expect, test } from "vitest";
import { ROUTES } from "../../support/github/stand-in.ts";

/**
 * The permissions under which GitHub lists each route, any one of which will do
 * [D rest/authentication/permissions-required-for-github-apps.md, from src/github-apps/data].
 * manifest.test.ts holds app.yml to the stand-in's routes, and this holds those to GitHub.
 */
const PUBLISHED: Record<string, string[]> = {
  "checks:read": ["GET REPO/commits/{ref}/check-runs"],
  "checks:write": [
    "POST REPO/check-runs",
    "PATCH REPO/check-runs/{check_run_id}",
    "POST REPO/check-runs/{check_run_id}/rerequest",
  ],
  "contents:read": [
    "GET REPO/activity",
    "GET REPO/branches/{branch}",
    "GET REPO/compare/{basehead}",
    "GET REPO/contents/{path}",
    "GET REPO/git/blobs/{file_sha}",
    "GET REPO/git/ref/{ref}",
    "GET REPO/git/trees/{tree_sha}",
  ],
  "contents:write": ["DELETE REPO/git/refs/{ref}", "PUT REPO/pulls/{pull_number}/merge"],
  "issues:read": ["GET REPO/issues"],
  "issues:write": ["POST REPO/issues", "POST REPO/issues/comments/{comment_id}/reactions"],
  "issues:read pull_requests:read": [
    "GET REPO/issues/comments",
    "GET REPO/issues/comments/{comment_id}",
    "GET REPO/issues/{issue_number}/comments",
    "GET REPO/issues/{issue_number}/timeline",
  ],
  "issues:write pull_requests:write": [
    "PATCH REPO/issues/{issue_number}",
    "POST REPO/issues/{issue_number}/comments",
    "PATCH REPO/issues/comments/{comment_id}",
    "DELETE REPO/issues/comments/{comment_id}",
  ],
  "members:read": ["GET /orgs/{org}/teams", "GET /orgs/{org}/teams/{team_slug}/memberships/{username}"],
  "metadata:read": [
    "GET REPO",
    "GET REPO/collaborators/{username}",
    "GET REPO/collaborators/{username}/permission",
    "GET REPO/rules/branches/{branch}",
    "GET /user/installations/{installation_id}/repositories",
  ],
  "pull_requests:read": [
    "GET REPO/pulls",
    "GET REPO/pulls/{pull_number}",
    "GET REPO/pulls/{pull_number}/files",
    "GET REPO/pulls/{pull_number}/reviews",
  ],
  "pull_requests:write": [
    "POST REPO/pulls",
    "POST REPO/pulls/{pull_number}/reviews",
    "PUT REPO/pulls/{pull_number}/reviews/{review_id}/dismissals",
  ],
  "statuses:read": ["GET REPO/commits/{ref}/statuses"],
};

/** Any token may ask these, and every token has `metadata: read`. */
const OPEN = [
  "GET /installation/repositories",
  "GET /apps/{app_slug}",
  "GET /user",
  "GET /user/installations",
  "GET /search/issues",
];

test("the stand-in asks of each route a permission that GitHub lists it under", () => {
  const wrong = ROUTES.flatMap(({ method, route, permission }) => {
    const name = `${method} ${route.replace("/repos/{owner}/{repo}", "REPO")}`;
    // GitHub publishes no permissions for GraphQL's fields. The App's own routes take its JWT.
    if (route === "/graphql" || (permission === null && /^\/app(\/|$|-manifests)/.test(route))) return [];
    const listed = OPEN.includes(name)
      ? "metadata:read"
      : Object.keys(PUBLISHED).find((key) => PUBLISHED[key]!.includes(name));
    return listed?.split(" ").includes(permission!) ? [] : `${name} has ${permission}, and GitHub says ${listed}`;
  });
  expect(wrong).toEqual([]);
});
