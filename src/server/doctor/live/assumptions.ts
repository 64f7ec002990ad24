export const AREAS = {
  tokens: "Tokens",
  replies: "Replies",
  repository: "The repository",
  pull: "Pull requests",
  comments: "Comments",
  checks: "Check runs",
  reviews: "Reviews",
  webhooks: "Webhooks",
  server: "Your server",
  throwaway: "The throwaway branches",
};

export interface Assumption {
  area: keyof typeof AREAS;
  summary: string;
  /** Completes "Planlock relies on it for". */
  neededFor: string;
  /** Planlock stays right without it, so its failure is a warning. */
  harmless?: true;
}

function assume(area: Assumption["area"], summary: string, neededFor: string): Assumption {
  return { area, summary, neededFor };
}

/** In the order of the report. Scripts know them by these keys. */
export const ASSUMPTIONS = {
  "token-api": assume("tokens", "A new token soon works for the API.", "every request"),
  "token-git": assume("tokens", "A new token soon works for git.", "every checkout, and private modules"),
  "token-scope": assume(
    "tokens",
    "A run's token reaches one repository, and cannot write checks.",
    "keeping a worker from other repositories, and from passing its own checks",
  ),
  "token-refusal": assume(
    "tokens",
    "A token for an unknown repository is refused with 422.",
    "naming a module's repository that the App cannot read",
  ),
  clock: assume(
    "replies",
    "GitHub's clock and this machine's agree.",
    "signing in as the App, waiting out a rate limit, and finding missed webhooks",
  ),
  "rate-limit": assume(
    "replies",
    "Replies say what is left of the rate limit.",
    "pausing until it resets, and metrics",
  ),
  etag: assume("replies", "An unchanged read is answered with 304.", "staying within the hourly limit"),
  "etag-free": assume("replies", "A 304 does not count toward the rate limit.", "staying within the hourly limit"),
  missing: assume("repository", "A missing branch or file is a 404.", "telling what is absent from an outage"),
  roles: assume("repository", "A person's role can be read.", "deciding who may plan, approve and apply"),
  teams: assume("repository", "Team memberships can be read.", "teams in `approvers` and `appliers`"),
  rules: assume(
    "repository",
    "The default branch's protection and rulesets can be read.",
    "the reviews and checks that an apply waits for",
  ),
  "classic-reviews": assume(
    "repository",
    "The App is shown the reviews that a classic rule requires.",
    "not applying on fewer approvals than the branch asks for",
  ),
  "pushed-at": assume(
    "repository",
    "A push moves the repository's `pushed_at`.",
    "noticing a push whose webhook is lost",
  ),
  pull: assume(
    "pull",
    "A pull request is read and listed with its author, head and base.",
    "knowing what to plan, and whose it is",
  ),
  askers: assume(
    "pull",
    "The history of a bot's pull request can be read.",
    "not counting the approval of whoever asked an agent for it",
  ),
  creator: assume("pull", "Issues can be listed by the App as their creator.", "keeping one drift issue, not many"),
  "lag-api": assume("pull", "Reads soon show a push.", "planning the newest commit"),
  "lag-git": assume("pull", "Git soon serves a pushed commit by its hash.", "checking out the commit that is judged"),
  "updated-at": assume(
    "pull",
    "A push moves the pull request's `updated_at`.",
    "telling a stale read from a newer one, and noticing a push whose webhook is lost",
  ),
  compare: assume("pull", "Comparing two commits tells which came first.", "telling a stale tip from a newer one"),
  "last-push": assume(
    "pull",
    "A branch's activity names who pushed last, and when.",
    "a rule that someone else approves the last push, and `/plan` on a bot's pull request",
  ),
  "merge-commit": assume(
    "pull",
    "A merged pull request names its merge commit, also after its base has moved on.",
    "releasing its holds only to plans that include the merge",
  ),
  "comment-author": assume(
    "comments",
    "The App's comment is known by its author, and a person's is not taken for one.",
    "editing one summary, and trusting only its own markers",
  ),
  "comment-edit": assume(
    "comments",
    "An edit of the largest size is kept as written, and moves `updated_at`.",
    "showing plans, and counting only approvals given after them",
  ),
  "comment-since": assume("comments", "Comments can be listed by when they changed.", "rebuilding lost holds"),
  "check-run": assume(
    "checks",
    "A check run of the largest size is read back as written, and can be completed.",
    "both checks, and writing nothing when nothing has changed",
  ),
  "check-others": assume("checks", "Any App's runs, and commit statuses, can be read.", "`require_checks`"),
  "check-newest": assume("checks", "The newest run of a name is its latest.", "taking a green check away"),
  "check-completed": {
    ...assume(
      "checks",
      "A completed run cannot be reopened.",
      "choosing a new run over an edit, which works either way",
    ),
    harmless: true,
  },
  review: assume(
    "reviews",
    "An approval is read with its person, commit and time.",
    "counting only approvals given after a plan",
  ),
  "review-decision": assume(
    "reviews",
    "GraphQL soon agrees with REST on the reviews, and what decides the reviewers can be read.",
    "the reviews that the base branch requires",
  ),
  "review-dismissed": assume("reviews", "A dismissed approval reads as dismissed.", "not counting it any longer"),
  "webhook-pull": assume("webhooks", "Opening, pushing and merging send `pull_request`.", "planning each change"),
  "webhook-push": assume("webhooks", "A push to the base sends `push`.", "withdrawing plans that a merge has outdated"),
  "webhook-files": assume(
    "webhooks",
    "A merge's `push` lists the files that it changed.",
    "telling at once which pull requests a merge touches",
  ),
  "webhook-comment": assume("webhooks", "A comment sends `issue_comment`.", "every command"),
  "webhook-review": assume(
    "webhooks",
    "Approving and dismissing send `pull_request_review`.",
    "keeping checks current",
  ),
  "webhook-rerun": assume("webhooks", "Re-running a check sends `check_run`.", "the re-run button"),
  "webhook-queue": assume("webhooks", "A merge queue sends `merge_group`.", "passing a queue's commits"),
  "failed-deliveries": assume(
    "webhooks",
    "The log's filter finds every delivery that failed.",
    "asking again for commands that were sent during an outage",
  ),
  "server-webhooks": assume("server", "A server accepts the webhooks.", "hearing of anything"),
  "server-checks": assume("server", "It puts both checks on the pull request.", "guarding merges"),
  opened: assume("throwaway", "A throwaway pull request can be opened.", "this trial"),
  removed: assume("throwaway", "Its branches are deleted again.", "leaving the repository as it was"),
} satisfies Record<string, Assumption>;

export type AssumptionId = keyof typeof ASSUMPTIONS;
