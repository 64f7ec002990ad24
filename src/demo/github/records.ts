import type { Commit, GitStore } from "./git-store.ts";
import type { Grants } from "./permissions.ts";

export type Role = "admin" | "maintain" | "write" | "triage" | "read" | "none";
export type ReviewVerdict = "APPROVED" | "CHANGES_REQUESTED" | "COMMENTED";

export interface Access {
  readonly permissions: Grants;
  readonly events: readonly string[];
}

export interface Installation {
  readonly id: number;
  readonly owner: string;
  readonly createdAt: number;
  /**
   * It lags behind what the App asks for until the owner agrees [D choosing-permissions-for-a-github-app]. Undefined
   * while the App is not installed.
   */
  accepted: Access | undefined;
  suspendedAt?: number | undefined;
}

export interface RequiredCheck {
  readonly name: string;
  /** Without one, any source satisfies it [D about-protected-branches]. */
  readonly appId?: number | undefined;
}

export interface ClassicRule {
  readonly checks: readonly RequiredCheck[];
  readonly adminsBypass?: boolean;
}

export interface Protection {
  readonly classic?: ClassicRule;
}

export interface RepositoryRecord {
  readonly id: number;
  readonly owner: string;
  readonly name: string;
  readonly installation: Installation;
  readonly defaultBranch: string;
  /** By branch. */
  readonly protections: Map<string, Protection>;
  readonly createdAt: number;
  /** Any push moves it, a forced one and a deletion too [unverified]. */
  pushedAt: number;
  archived: boolean;
  readonly isPublic: boolean;
  readonly git: GitStore;
  readonly branches: Map<string, Commit>;
  /** By lower-case login. */
  readonly roles: Map<string, Role>;
  readonly pulls: PullRecord[];
  /** Those that are not pull requests. */
  readonly issues: IssueRecord[];
  /** Oldest first. A run belongs to a commit, never to a pull request [API checks/create]. */
  readonly checkRuns: CheckRunRecord[];
}

export interface PullRecord {
  readonly id: number;
  readonly number: number;
  readonly repository: RepositoryRecord;
  readonly author: string;
  readonly branch: string;
  /** A fork's objects live in the base repository, where only refs/pull/N/head names them. */
  readonly fork: { readonly id: number; tip: Commit } | undefined;
  readonly createdAt: number;
  readonly comments: CommentRecord[];
  readonly reviews: ReviewRecord[];
  title: string;
  body: string | null;
  draft: boolean;
  head: Commit;
  base: string;
  /**
   * The base's tip when the head or the target last changed, so it lags behind the branch [R apache/texera#8096,
   * rocq-prover/bot#16].
   */
  baseSha: string;
  /**
   * A push, an edit, a change of state, a review or a comment moves it. GitHub gives no list, so that is [unverified].
   */
  updatedAt: number;
  closedAt: number | undefined;
  mergeCommit: Commit | undefined;
  /** It stays what it was set to, whatever the rules are [R runatlantis/atlantis#6373]. */
  reviewDecision: string | null;
}

export type IssueRecord = Pick<
  PullRecord,
  "id" | "number" | "repository" | "author" | "title" | "body" | "createdAt" | "updatedAt" | "closedAt"
>;

export interface CommentRecord {
  readonly id: number;
  readonly pull: PullRecord;
  readonly login: string;
  readonly createdAt: number;
  /** Whether it has `performed_via_github_app`, which even the App's own may lack. */
  readonly viaApp: boolean;
  readonly reactions: { readonly id: number; readonly content: string; readonly createdAt: number }[];
  body: string;
  updatedAt: number;
  edits: number;
}

export interface ReviewRecord {
  readonly id: number;
  readonly login: string;
  readonly submittedAt: number;
  state: ReviewVerdict | "DISMISSED";
  commitId: string;
}

export interface CheckRunRecord {
  readonly id: number;
  readonly suiteId: number;
  readonly headSha: string;
  readonly startedAt: number;
  name: string;
  status: "queued" | "in_progress" | "completed";
  conclusion: string | null;
  completedAt: number | undefined;
  externalId: string;
  detailsUrl: string | null;
  title: string | null;
  summary: string | null;
  text: string | null;
}

/** Issues and pull requests share one sequence. */
export function nextNumber({ pulls, issues }: RepositoryRecord): number {
  return pulls.length + issues.length + 1;
}

export function isOpen(pull: IssueRecord): boolean {
  return pull.closedAt === undefined;
}

export function roleOf(repository: RepositoryRecord, login: string): Role {
  return repository.roles.get(login.toLowerCase()) ?? "none";
}

/** The newest run of each name on a commit: the one that branch protection looks at [unverified]. */
export function latestCheckRuns(repository: RepositoryRecord, sha: string): Map<string, CheckRunRecord> {
  return new Map(repository.checkRuns.filter((run) => run.headSha === sha).map((run) => [run.name, run]));
}
