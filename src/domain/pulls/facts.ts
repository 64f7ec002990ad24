import type { BranchRules } from "../approval/branch-rules.ts";
import type { Limits } from "../stacks/discovery.ts";

/** What GitHub says now. None of it is stored. Logins are lower case, and times are by GitHub's clock. */

const ROLES = ["none", "read", "write", "maintain", "admin"] as const;
export type Role = (typeof ROLES)[number];

export interface Person {
  role: Role;
  /** For each team that was asked about, whether they are an active member. */
  teams: ReadonlyMap<string, boolean>;
}

export interface Review {
  id: number;
  login: string;
  /** A review that only comments decides nothing, and is left out. */
  verdict: "approved" | "changes-requested" | "dismissed";
  commit: string | null;
  submittedAt: number;
  byBot?: true;
}

/** The App that opened a pull request. */
export interface Bot {
  /** Whether the operator lets its pull requests be planned before a person has asked. */
  autoplan: boolean;
  /** Those who asked it for the pull request. Null when that was not read. */
  askers: readonly string[] | null;
  /** A person may have asked it, and nothing that it left names who asked. */
  unattributed: boolean;
}

export interface PullFacts {
  number: number;
  title: string;
  state: "open" | "closed" | "merged";
  author: string;
  /** Null when the author is a person. */
  bot: Bot | null;
  draft: boolean;
  fork: boolean;
  head: string;
  headRef: string;
  baseRef: string;
  /** The base branch's tip while the pull request is open; afterwards, the commit that it was based on. */
  base: string;
  defaultBranch: string;
  defaultTip: string;
  /** When the pull request last changed. Its reviews were read at least that late. */
  updatedAt: number;
  merge: { commit: string; at: number } | null;
  /** Oldest first. */
  reviews: readonly Review[];
  /** Those of deleted accounts. They decide nothing, but GitHub's totals include them. */
  ghostVerdicts?: readonly Review["verdict"][];
  /** Null when they were not read, which blocks every apply. */
  branchRules: BranchRules | null;
  /** Whether GitHub itself says that a review is missing. It is read with `branchRules`, and false proves nothing. */
  reviewRequired: boolean;
  /** The push that brought the head. Null when it was not read, or GitHub does not show it. */
  lastPush: { by: string | null; at: number } | null;
  people: ReadonlyMap<string, Person>;
  /** The operator's, which are as far beyond a pull request's reach as the rest. */
  limits: Limits;
}

export function hasRole(facts: PullFacts, login: string, least: Role): boolean {
  return ROLES.indexOf(facts.people.get(login)?.role ?? "none") >= ROLES.indexOf(least);
}

/** Whoever asked a bot for a pull request is its author too. Until that is read, anyone may be. */
export function isAuthor({ author, bot }: PullFacts, login: string): boolean {
  return login === author || (bot !== null && (bot.askers?.includes(login) ?? true));
}

/** `names` holds logins and `org/team` names. */
export function isAmong(facts: PullFacts, login: string, names: readonly string[]): boolean {
  return names.some((name) => name === login || facts.people.get(login)?.teams.get(name) === true);
}
