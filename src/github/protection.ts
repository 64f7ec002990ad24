import { z } from "zod";
import type { RepositoryApi } from "./app.ts";
import { unlessMissing } from "./failures.ts";

export interface Requirement {
  name: string;
  /** The App that must have set the check. An older Enterprise Server does not say. */
  source: number | "any" | "unknown";
  rule: "classic" | "ruleset";
  /** GitHub shows a ruleset's bypass list only to those who may edit it. */
  bypass: "nobody" | "administrators" | "unknown";
}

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

const Rule = z.object({
  type: z.string(),
  parameters: z
    .object({
      required_status_checks: z.array(z.object({ context: z.string(), integration_id: z.int().nullish() })).optional(),
    })
    .optional(),
});

function sourceOf(appId: number | null | undefined): Requirement["source"] {
  return typeof appId === "number" && appId > 0 ? appId : "any";
}

/**
 * From the branch's own summary of its classic rule, since the whole rule needs `administration: read`, which the App
 * does without. Undefined when there is no such branch.
 */
export async function classicRequirements({ api }: RepositoryApi, branch: string): Promise<Requirement[] | undefined> {
  const found = await unlessMissing(api.call("GET /repos/{owner}/{repo}/branches/{branch}", { branch }, Branch));
  if (found === undefined) return undefined;
  if (found.protected && found.protection === undefined) throw new Error("GitHub does not show its protection.");
  const { enforcement_level: level, contexts = [], checks } = found.protection?.required_status_checks ?? {};
  if (level === "off") return [];
  const bypass = level === "everyone" ? "nobody" : level === "non_admins" ? "administrators" : "unknown";
  const named: Pick<Requirement, "name" | "source">[] =
    checks?.map(({ context, app_id }) => ({ name: context, source: sourceOf(app_id) })) ??
    contexts.map((name) => ({ name, source: "unknown" }));
  return named.map((check) => ({ ...check, rule: "classic", bypass }));
}

/** Of the active rulesets, the organisation's too. */
export async function rulesetRequirements({ api }: RepositoryApi, branch: string): Promise<Requirement[]> {
  const rules = await api.list("GET /repos/{owner}/{repo}/rules/branches/{branch}", { branch }, z.array(Rule));
  return rules
    .flatMap(({ type, parameters }) => (type === "required_status_checks" && parameters?.required_status_checks) || [])
    .map((check) => ({
      name: check.context,
      source: sourceOf(check.integration_id),
      rule: "ruleset",
      bypass: "unknown",
    }));
}

export async function defaultBranchName({ api }: RepositoryApi): Promise<string> {
  return (await api.call("GET /repos/{owner}/{repo}", {}, z.object({ default_branch: z.string() }))).default_branch;
}
