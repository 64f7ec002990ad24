import { z } from "zod";
import type { Problem } from "../text/problem.ts";

/** What the base branch's rulesets and classic protection ask of a pull request, all of them at once. */

export const CHECK_NAMES = { plan: "planlock/plan", apply: "planlock/apply" } as const;

export function isOwnCheck(name: string): boolean {
  return name === CHECK_NAMES.plan || name === CHECK_NAMES.apply;
}

export interface RequiredCheck {
  name: string;
  /** The App that must have set it. Null takes any source. */
  appId: number | null;
}

/** The newest check run of one name from one App, or the newest commit status of one name. */
export const CheckResult = z.object({
  kind: z.enum(["run", "status"]),
  id: z.number(),
  name: z.string(),
  /** Null where a person set it, or GitHub does not show which App did. */
  appId: z.int().nullable(),
  state: z.enum(["passed", "pending", "failed"]),
});
export type CheckResult = z.infer<typeof CheckResult>;

/** People who must approve because of a file that the pull request changes. */
export interface RequiredReviewers {
  source: "code-owners" | "ruleset";
  /** Logins, `org/team` names and email addresses. */
  names: string[];
  /** The first changed file that needs them. */
  file: string;
  needed: number;
  /** Those of the pull request's approvers whom `names` covers. */
  members: string[];
}

export interface BranchRules {
  /** Whether GitHub's own `reviewDecision` is `APPROVED`. */
  approvedByGitHub: boolean;
  /** The highest count that a rule asks for. */
  approvals: number;
  /** Whether someone other than whoever pushed last must approve that push. */
  lastPushApproval: boolean;
  reviewers: RequiredReviewers[];
  /** A hash of the rules and approvers that `reviewers` was worked out from. */
  reviewersFrom?: string;
  /** Without Planlock's own. */
  checks: RequiredCheck[];
  /** The paths of required workflows. GitHub does not say which checks are theirs. */
  workflows: string[];
  /** The names whose `results` on the head were looked for. */
  checked: string[];
  results: CheckResult[];
  /** What GitHub refused to show, grouped by the rule that needs it. */
  unreadable: { reviews: Problem[]; checks: Problem[]; statuses: Problem[] };
}
