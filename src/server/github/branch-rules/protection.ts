import { z } from "zod";
import { messageOf } from "../../../domain/text/text.ts";
import type { RepositoryApi } from "../client/app.ts";
import { statusOf, unlessMissing, unless } from "../client/failures.ts";

export interface Requirement {
  name: string;
  /** The App that must have set the check. An older Enterprise Server does not say. */
  source: number | "any" | "unknown";
  rule: "classic" | "ruleset";
  /** GitHub shows a ruleset's bypass list only to those who may edit it. */
  bypass: "nobody" | "administrators" | "unknown";
}

/** A branch's classic protection rule. An unprotected branch is `shown`, with no checks. */
export type ClassicRule =
  | { kind: "shown"; checks: Requirement[] }
  | { kind: "refused"; reason: string }
  | { kind: "no-branch" };

const Branch = z.object({
  protected: z.boolean(),
  protection: z
    .object({
      required_status_checks: z
        .object({
          enforcement_level: z.string().optional(),
          contexts: z.array(z.string()),
          checks: z.array(z.object({ context: z.string(), app_id: z.int().nullish() })).optional(),
        })
        .optional(),
    })
    .optional(),
});

/** What all the active rulesets require together. */
export interface Rulesets {
  checks: Requirement[];
  approvals: number;
  codeOwners: boolean;
  lastPushApproval: boolean;
  teams: TeamRule[];
  workflows: string[];
}

/** A team that must approve changes to some files. */
const TeamRule = z
  .object({ file_patterns: z.array(z.string()), minimum_approvals: z.int(), reviewer: z.object({ id: z.int() }) })
  .transform((rule) => ({ teamId: rule.reviewer.id, patterns: rule.file_patterns, needed: rule.minimum_approvals }));
export type TeamRule = z.infer<typeof TeamRule>;

/** No two types of rule share one of these parameters [API repository-rule-detailed]. */
const Rule = z.object({
  parameters: z
    .object({
      required_status_checks: z.array(z.object({ context: z.string(), integration_id: z.int().nullish() })),
      required_approving_review_count: z.int(),
      require_code_owner_review: z.boolean(),
      require_last_push_approval: z.boolean(),
      required_reviewers: z.array(TeamRule),
      workflows: z.array(z.object({ path: z.string() })),
    })
    .partial()
    .nullish(),
});

const OnEnterpriseServer = z.object({
  response: z.object({ headers: z.object({ "x-github-enterprise-version": z.string() }) }),
});

function sourceOf(appId: number | null | undefined): Requirement["source"] {
  return typeof appId === "number" && appId > 0 ? appId : "any";
}

/**
 * From the branch's own summary of its classic rule, since the whole rule needs `administration: read`, which the App
 * does without.
 */
export async function readClassicRule({ api }: RepositoryApi, branch: string): Promise<ClassicRule> {
  const found = await unlessMissing(api.call("GET /repos/{owner}/{repo}/branches/{branch}", { branch }, Branch));
  if (found === undefined) return { kind: "no-branch" };
  if (found.protected && found.protection === undefined)
    return { kind: "refused", reason: "The branch is protected, and its rule is left out" };
  const { enforcement_level: level, contexts = [], checks } = found.protection?.required_status_checks ?? {};
  if (level === "off") return { kind: "shown", checks: [] };
  const bypass = level === "everyone" ? "nobody" : level === "non_admins" ? "administrators" : "unknown";
  const named: Pick<Requirement, "name" | "source">[] =
    checks?.map(({ context, app_id }) => ({ name: context, source: sourceOf(app_id) })) ??
    contexts.map((name) => ({ name, source: "unknown" }));
  return { kind: "shown", checks: named.map((check) => ({ ...check, rule: "classic", bypass })) };
}

/**
 * Whether a refusal says that there can be no rulesets, as against hiding them. Only its message tells a plan without
 * them from a missing permission. An Enterprise Server gives its version with every answer, and those before 3.11 may
 * lack the route [D data/features/repo-rules.yml]; any other 404 is a repository that the App cannot see.
 */
function hasNoRulesets(error: unknown): boolean {
  if (statusOf(error) === 403) return messageOf(error).startsWith("Upgrade to GitHub ");
  const version = OnEnterpriseServer.safeParse(error).data?.response.headers["x-github-enterprise-version"];
  const [, major = NaN, minor = NaN] = /(\d+)\.(\d+)/.exec(version ?? "")?.map(Number) ?? [];
  return statusOf(error) === 404 && (major < 3 || (major === 3 && minor < 11));
}

/** Includes the organisation's rulesets. Those in evaluate mode are not listed [API repos/get-branch-rules]. */
export async function readRulesets({ api }: RepositoryApi, branch: string): Promise<Rulesets> {
  const request = api.list("GET /repos/{owner}/{repo}/rules/branches/{branch}", { branch }, z.array(Rule));
  const listed = (await unless(hasNoRulesets, request)) ?? [];
  const rules = listed.flatMap(({ parameters }) => parameters ?? []);
  return {
    checks: rules
      .flatMap((rule) => rule.required_status_checks ?? [])
      .map((check) => ({
        name: check.context,
        source: sourceOf(check.integration_id),
        rule: "ruleset",
        bypass: "unknown",
      })),
    approvals: Math.max(0, ...rules.map((rule) => rule.required_approving_review_count ?? 0)),
    codeOwners: rules.some((rule) => rule.require_code_owner_review),
    lastPushApproval: rules.some((rule) => rule.require_last_push_approval),
    teams: rules.flatMap((rule) => rule.required_reviewers ?? []).filter(({ needed }) => needed > 0),
    workflows: rules.flatMap((rule) => rule.workflows ?? []).map(({ path }) => path),
  };
}
