// What only tests put into the demo's records. It lives in those records so that replicas are late with it too.
declare module "../../../src/demo/github/records.ts" {
  interface ClassicRule {
    readonly reviews?: ClassicReviews;
  }

  interface Protection {
    readonly rulesets?: readonly (readonly RequiredCheck[])[];
    readonly reviewRulesets?: readonly ReviewRuleset[];
    /** Why this GitHub has no rulesets. */
    readonly noRulesets?: "plan" | "old-server";
  }

  interface RepositoryRecord {
    issuesDisabled?: boolean;
    /** Other Apps' check runs, and all commit statuses. */
    reports?: ReportRecord[];
    pushes?: PushRecord[];
  }

  interface PullRecord {
    traces?: TraceRecord[];
  }
}

export interface ClassicReviews {
  readonly approvals?: number;
  readonly codeOwners?: boolean;
}

/** One ruleset with a `pull_request` rule, a `workflows` rule or both. */
export interface ReviewRuleset extends ClassicReviews {
  readonly lastPushApproval?: boolean;
  /** `team` is `org/slug`. */
  readonly teams?: readonly { readonly team: string; readonly patterns: readonly string[]; readonly needed: number }[];
  readonly workflows?: readonly string[];
  readonly ofOrganization?: boolean;
}

export interface OtherApp {
  readonly id: number;
  readonly slug: string;
  /** Without a logo of its own, its avatar does not give its id [unverified]. */
  readonly hasLogo?: boolean;
  readonly isPrivate?: boolean;
}

/** A check run or a commit status that is not the App's own. */
export interface Report {
  readonly kind: "run" | "status";
  readonly name: string;
  /** `pending`, or a run's conclusion, or a status's state. */
  readonly state: string;
  /** A login sets a status as a person. */
  readonly by: OtherApp | string;
}

export interface ReportRecord extends Report {
  readonly id: number;
  readonly sha: string;
  readonly at: number;
}

export interface PushRecord {
  readonly id: number;
  readonly branch: string;
  readonly before: string | undefined;
  readonly after: string;
  readonly forced: boolean;
  readonly pusher: string;
  readonly at: number;
}

export type Trace =
  | { readonly event: "assigned" | "unassigned"; readonly actor: string; readonly assignee: string }
  | { readonly event: "copilot_work_started"; readonly actor: string; readonly app: string }
  | { readonly event: "head_ref_force_pushed"; readonly actor: string }
  /** A commit's author and co-authors, by login. */
  | { readonly event: "committed"; readonly authors: readonly string[] }
  /** One text in the description's history, the original first. */
  | { readonly event: "described"; readonly text: string; readonly editor: string; readonly deletedBy?: string };

export type TraceRecord = Trace & { readonly id: number; readonly at: number };
