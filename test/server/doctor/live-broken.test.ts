import { expect, test } from "vitest";
import { appGrants } from "../../../src/config/manifest.ts";
import { ASSUMPTIONS } from "../../../src/server/doctor/live/assumptions.ts";
import { having, scratchWorld, tamper, type Tampering } from "./live-world.ts";

type World = Awaited<ReturnType<typeof scratchWorld>>;
type Break = (world: World) => void;

const LONG_AGO = "2020-01-01T00:00:00Z";

const tampering =
  (how: Tampering): Break =>
  ({ github }) =>
    tamper(github, how);
/** Changes each object of a successful reply, whether it is one or a list. */
const editing = (on: RegExp, edit: (item: any) => unknown): Break =>
  tampering({
    on,
    reply: ({ status, body }) => status < 300 && [body.check_runs ?? body.repositories ?? body].flat().forEach(edit),
  });
const answering =
  (on: RegExp, status: number): Break =>
  ({ github }) =>
    (github.fault = ({ method, path }) => (on.test(`${method} ${decodeURIComponent(path)}`) ? { status } : undefined));
const inPayloads = (event: string, edit: (payload: any) => unknown): Break =>
  editing(/^GET \/app\/hook\/deliveries\/\d/, (delivery) => delivery.event === event && edit(delivery.request.payload));

/** As if the first of a run's tokens never came to work. */
function refusingFirstToken({ github }: World): void {
  let minted = 0;
  tamper(github, {
    on: /access_tokens/,
    reply: ({ body }) => body.repository_selection === "selected" && ++minted === 1 && (body.token += "x"),
  });
}

function refusingGit(isRefused: (request: { method: string; path: string }, pulls: number) => boolean): Break {
  return ({ github, repo }) => {
    github.fault = (request) =>
      request.route === "git" && isRefused(request, repo.pulls().length) ? { status: 404 } : undefined;
  };
}

function writingWithAnyToken({ github }: World): void {
  tamper(github, { on: /access_tokens/, request: ({ body }) => delete body?.permissions });
}

function chargingFor304s({ github }: World): void {
  let left = 4000;
  tamper(github, { on: /^GET .*scratch$/, reply: ({ headers }) => headers.set("x-ratelimit-remaining", `${--left}`) });
}

/** Only the fetch that follows the second push, and not the operator's own after the merge. */
function neverServingThePush({ github, repo }: World): void {
  github.fault = ({ route, path }) => {
    const isOpen = repo.pulls()[0]?.state === "open";
    return route === "git" && isOpen && path.endsWith("git-upload-pack") ? { status: 500 } : undefined;
  };
}

function keepingTheOldTip({ github }: World): void {
  const edit = ({ status, body }) => status === 200 && (body.object.sha = "1".repeat(40));
  tamper(github, { on: /^GET .*git\/ref\/.*-head$/, reply: edit });
}

/** What is broken, the one assumption that must fail for it, and what the doctor must say. */
const BREAKS: [what: string, id: string, seen: RegExp, Break][] = [
  ["a token that the API never takes", "token-api", /401/, refusingFirstToken],
  [
    "a token that git never takes",
    "token-git",
    /git ls-remote/,
    refusingGit((r, n) => n === 0 && r.method === "POST" && r.path.endsWith("upload-pack")),
  ],
  ["permissions that are not narrowed", "token-scope", /wrote a check run/, writingWithAnyToken],
  [
    "repositories that are not narrowed",
    "token-scope",
    /all of the installation's/,
    tampering({ on: /access_tokens/, request: ({ body }) => delete body?.repository_ids }),
  ],
  [
    "a token for anything",
    "token-refusal",
    /does not exist/,
    tampering({ on: /access_tokens/, request: ({ body }) => delete body?.repositories }),
  ],
  [
    "a clock that is off",
    "clock",
    /ahead/,
    (world) => {
      let first = 2;
      tamper(world.github, {
        on: /^GET .*scratch$/,
        reply: ({ headers }) =>
          !headers.has("x-ratelimit-limit") &&
          first-- > 0 &&
          headers.set("date", new Date(Date.now() - 90_000).toUTCString()),
      });
    },
  ],
  [
    "a reset in milliseconds",
    "rate-limit",
    /not within the hour/,
    tampering({ on: /^GET .*scratch$/, reply: ({ headers }) => headers.set("x-ratelimit-reset", `${Date.now()}`) }),
  ],
  [
    "no ETags",
    "etag",
    /None of 10/,
    tampering({ on: /^GET .*scratch$/, reply: ({ headers }) => headers.delete("etag") }),
  ],
  ["304s that count", "etag-free", /lowered/, chargingFor304s],
  [
    "a classic rule that GraphQL hides",
    "classic-reviews",
    /shows the App none/,
    (world) => {
      world.repo.protect("main", { classic: { checks: [{ name: "lint" }] } });
      editing(
        /graphql/,
        ({ data }) => (data.repository.pullRequest.repository = { defaultBranchRef: { refUpdateRule: null } }),
      )(world);
    },
  ],
  ["a timeline that may not be read", "askers", /timeline/, answering(/\/timeline$/, 403)],
  [
    "a comparison the wrong way round",
    "compare",
    /own child/,
    editing(/compare/, (compared) => (compared.status = "ahead")),
  ],
  ["a push by nobody", "last-push", /names nobody/, editing(/activity/, (push) => (push.actor = null))],
  ["statuses that may not be read", "check-others", /403/, answering(/\/statuses$/, 403)],
  [
    "a review decision that stays on an old head",
    "review-decision",
    /still disagree/,
    editing(/graphql/, ({ data: { repository } }) => {
      if ("approvals" in repository.pullRequest) repository.pullRequest.headRefOid = "1".repeat(40);
    }),
  ],
  ["another status for what is missing", "missing", /422/, answering(/contents\/absent/, 422)],
  [
    "a role that hides write access",
    "roles",
    /reads as `read`/,
    editing(/olga\/permission/, (role) => (role.permission = "read")),
  ],
  ["teams that may not be read", "teams", /403/, answering(/\/teams\//, 403)],
  ["rulesets that may not be read", "rules", /403/, answering(/\/rules\/branches\/main/, 403)],
  [
    "a `pushed_at` that stands still",
    "pushed-at",
    /before the push/,
    editing(/installation\/repositories/, (each) => (each.pushed_at = LONG_AGO)),
  ],
  [
    "a pull request by nobody",
    "pull",
    /author reads as `"ghost"`/,
    editing(/^GET .*pulls\/1$/, (pull) => (pull.user = null)),
  ],
  [
    "a creator filter that finds nothing",
    "creator",
    /lacks/,
    tampering({ on: /issues\?.*creator/, reply: (reply) => reply.body && (reply.body = []) }),
  ],
  ["a branch that never moves", "lag-api", /old tip/, keepingTheOldTip],
  ["a commit that git never has", "lag-git", /git fetch/, neverServingThePush],
  [
    "an `updated_at` that stands still",
    "updated-at",
    /before the push/,
    editing(/^GET .*pulls\/1$/, (pull) => (pull.updated_at = LONG_AGO)),
  ],
  [
    "no merge commit",
    "merge-commit",
    /still disagree/,
    editing(/graphql/, ({ data }) => (data.repository.pullRequest.mergeCommit = null)),
  ],
  [
    "our comment under another name",
    "comment-author",
    /not among its own/,
    editing(/^GET .*issues\/1\/comments/, (comment) =>
      Object.assign(comment, { user: { login: "x", type: "User" }, performed_via_github_app: null }),
    ),
  ],
  [
    "an edit that keeps its time",
    "comment-edit",
    /did not move/,
    editing(/^PATCH .*comments/, (comment) => (comment.updated_at = comment.created_at)),
  ],
  [
    "a long comment that is cut",
    "comment-edit",
    /as it was written/,
    tampering({ on: /^PATCH .*comments/, request: ({ body }) => (body.body = body.body.slice(0, 30_000)) }),
  ],
  [
    "`since` finding nothing",
    "comment-since",
    /lacks/,
    tampering({ on: /issues\/comments\?/, reply: (reply) => reply.body && (reply.body = []) }),
  ],
  [
    "a summary that is rewritten",
    "check-run",
    /not as written/,
    editing(/^GET .*check-runs/, (run) => (run.output.summary = run.output.summary.replaceAll("<b>", ""))),
  ],
  [
    "the oldest run counting",
    "check-newest",
    /older, green/,
    editing(/filter=latest/, (run) => (run.conclusion = "success")),
  ],
  [
    "a run that reopens",
    "check-completed",
    /reopened/,
    editing(/^PATCH .*check-runs/, (run) => run.conclusion === "cancelled" && (run.status = "in_progress")),
  ],
  [
    "a review of another commit",
    "review",
    /another commit/,
    editing(/^GET .*reviews/, (review) => (review.commit_id = "1".repeat(40))),
  ],
  [
    "a review with another time",
    "review",
    /not when you gave it/,
    editing(/^GET .*reviews/, (review) => (review.submitted_at = LONG_AGO)),
  ],
  [
    "a dismissal that does not show",
    "review-dismissed",
    /as dismissed/,
    editing(/^GET .*reviews/, (review) => (review.state = "APPROVED")),
  ],
  [
    "a push announced with an old time",
    "webhook-pull",
    /synchronize/,
    inPayloads("pull_request", ({ pull_request }) => (pull_request.updated_at = LONG_AGO)),
  ],
  [
    "a push with an old time",
    "webhook-push",
    /says what was done/,
    inPayloads("push", ({ repository }) => (repository.pushed_at = 1)),
  ],
  [
    "a push that lists no files",
    "webhook-files",
    /says what was done/,
    inPayloads("push", ({ commits }) => commits.forEach((commit) => (commit.modified = []))),
  ],
  [
    "a comment with no installation",
    "webhook-comment",
    /cannot read `installation`/,
    inPayloads("issue_comment", (payload) => delete payload.installation),
  ],
  [
    "no subscription to reviews",
    "webhook-review",
    /no `pull_request_review.submitted`.*subscribed/,
    ({ github }) => {
      const { permissions, events } = appGrants();
      github.changeApp({ permissions, events: events.filter((event) => event !== "pull_request_review") });
      github.install("acme");
    },
  ],
  [
    "a re-run that loses its id",
    "webhook-rerun",
    /says what was done/,
    inPayloads("check_run", ({ check_run }) => (check_run.external_id = "")),
  ],
  [
    "a filter that misses failures",
    "failed-deliveries",
    /status 502/,
    tampering({ on: /status=failure/, reply: (reply) => reply.body && (reply.body = []) }),
  ],
  [
    "a server with another secret",
    "server-webhooks",
    /401/,
    editing(/^GET \/app\/hook\/deliveries\?per/, (delivery) => (delivery.status_code = 401)),
  ],
  [
    "a server that writes no checks",
    "server-checks",
    /no `planlock\/plan` and no `planlock\/apply`/,
    editing(/^GET \/app\/hook\/deliveries\?per/, (delivery) => (delivery.status_code = 200)),
  ],
  [
    "a token that may not push",
    "opened",
    /403.*Contents/,
    ({ github, repo, env }) => {
      repo.setRole("olga", "read");
      env.GH_TOKEN = github.userToken("olga", repo);
    },
  ],
  [
    "a rule against deleting",
    "removed",
    /Delete `planlock-doctor\/\w+-base` at http.*422/,
    answering(/^DELETE .*-base$/, 422),
  ],
];

test("every assumption that can be tried is broken below", () => {
  const broken = new Set(BREAKS.map(([, id]) => id));
  expect(Object.keys(ASSUMPTIONS).filter((id) => !broken.has(id))).toEqual(["webhook-queue"]);
});

test.concurrent.for(BREAKS)("%s fails %s alone", async ([, id, seen, breakIt], { expect, onTestFinished }) => {
  const world = await scratchWorld(onTestFinished);
  const main = await world.repo.tip("main");
  breakIt(world);
  const findings = await world.examine(300);
  expect(having(findings, "failed", "warning")).toEqual({ [id]: expect.stringMatching(seen) });
  expect(findings[id].status).toBe(id === "check-completed" ? "warning" : "failed");
  expect(world.repo.branches()).toHaveLength(id === "removed" ? 2 : 1);
  expect(await world.repo.tip("main")).toBe(main);
});
