import { inPull, inRepository } from "../../../src/demo/github/api/call.ts";
import { inComment } from "../../../src/demo/github/api/comments.ts";
import {
  asApp,
  COMMENT,
  GRAPHQL_ROUTE,
  needing,
  PULL_COMMENTS,
  REPO,
  ROUTES as DEMO_ROUTES,
  type Route,
} from "../../../src/demo/github/routes.ts";
import { createLateToken, getDelivery } from "./api/app.ts";
import {
  createAnyComment,
  createPull,
  createReview,
  deleteRef,
  dismissReview,
  getComment,
  mergeAsPerson,
  rerequestRun,
} from "./api/as-person.ts";
import { listTimeline } from "./api/authorship.ts";
import { createObservedRun, listAllRuns, updateObservedRun } from "./api/checks.ts";
import { answerAnyQuery } from "./api/graphql.ts";
import { createIssue, inIssue, listIssues, updateIssue } from "./api/issues.ts";
import { compareWithFiles, getBlob, getTree } from "./api/objects.ts";
import { getOtherApp, listStatuses } from "./api/reports.ts";
import { checkCollaborator, getRuledBranch, listActivities, listBranchRules, listFiles } from "./api/review-rules.ts";
import { searchPulls } from "./api/search.ts";
import { getMembership, listTeams } from "./api/teams.ts";
import type { Extras } from "./services.ts";

const REVIEWS = `${REPO}/pulls/{pull_number}/reviews`;

/** Fuller answers, which take the place of the demo's. */
const REPLACED: Route<Extras>[] = [
  asApp("POST", "/app/installations/{installation_id}/access_tokens", createLateToken),
  needing("metadata:read", "GET", `${REPO}/rules/branches/{branch}`, inRepository(listBranchRules)),
  needing("statuses:read", "GET", `${REPO}/commits/{ref}/statuses`, inRepository(listStatuses)),
  needing("contents:read", "GET", `${REPO}/branches/{branch}`, inRepository(getRuledBranch)),
  needing("contents:read", "GET", `${REPO}/compare/{basehead}`, inRepository(compareWithFiles)),
  needing("pull_requests:read", "POST", GRAPHQL_ROUTE, answerAnyQuery),
  needing("pull_requests:write", "POST", PULL_COMMENTS, inPull(createAnyComment)),
  needing("checks:read", "GET", `${REPO}/commits/{ref}/check-runs`, inRepository(listAllRuns)),
  needing("checks:write", "POST", `${REPO}/check-runs`, inRepository(createObservedRun)),
  needing("checks:write", "PATCH", `${REPO}/check-runs/{check_run_id}`, inRepository(updateObservedRun)),
];

/** No demo reaches these. */
const ADDED: Route<Extras>[] = [
  asApp("GET", "/app/hook/deliveries/{delivery_id}", getDelivery),
  needing("members:read", "GET", "/orgs/{org}/teams/{team_slug}/memberships/{username}", getMembership),
  needing("metadata:read", "GET", `${REPO}/collaborators/{username}`, inRepository(checkCollaborator)),
  needing("metadata:read", "GET", "/apps/{app_slug}", getOtherApp),
  needing("members:read", "GET", "/orgs/{org}/teams", listTeams),
  needing("metadata:read", "GET", "/search/issues", searchPulls),
  needing("contents:read", "GET", `${REPO}/git/trees/{tree_sha}`, inRepository(getTree)),
  needing("contents:read", "GET", `${REPO}/git/blobs/{file_sha}`, inRepository(getBlob)),
  needing("contents:read", "GET", `${REPO}/activity`, inRepository(listActivities)),
  needing("pull_requests:read", "GET", `${REPO}/pulls/{pull_number}/files`, inRepository(listFiles)),
  needing("pull_requests:read", "GET", `${REPO}/issues/{issue_number}/timeline`, inPull(listTimeline)),
  needing("pull_requests:write", "POST", `${REPO}/pulls`, inRepository(createPull)),
  needing("pull_requests:read", "GET", COMMENT, inComment(getComment)),
  needing("issues:read", "GET", `${REPO}/issues`, inRepository(listIssues)),
  needing("issues:write", "POST", `${REPO}/issues`, inRepository(createIssue)),
  needing("issues:write", "PATCH", `${REPO}/issues/{issue_number}`, inIssue(updateIssue)),
  needing("checks:write", "POST", `${REPO}/check-runs/{check_run_id}/rerequest`, inRepository(rerequestRun)),
  needing("pull_requests:write", "POST", REVIEWS, inPull(createReview)),
  needing("pull_requests:write", "PUT", `${REVIEWS}/{review_id}/dismissals`, inPull(dismissReview)),
  needing("contents:write", "PUT", `${REPO}/pulls/{pull_number}/merge`, inPull(mergeAsPerson)),
  needing("contents:write", "DELETE", `${REPO}/git/refs/{ref}`, inRepository(deleteRef)),
];

export const ROUTES: readonly Route<Extras>[] = [
  ...DEMO_ROUTES.map(
    (demo) => REPLACED.find(({ method, route }) => method === demo.method && route === demo.route) ?? demo,
  ),
  ...ADDED,
];
