import { randomBytes } from "node:crypto";
import { z } from "zod";
import { code, plural } from "../../../domain/text/text.ts";
import { readClassicRule, readRulesets } from "../../github/branch-rules/protection.ts";
import { branchTip } from "../../github/reads/branches.ts";
import { readDefaultFile } from "../../github/reads/files.ts";
import { readPeople } from "../../github/reads/people.ts";
import type { PullContext, TrialContext } from "./context.ts";
import { Broken, NotTried } from "./trial.ts";

/** A server asks this of a pull request's base. The throwaway base has no rule, so the default branch stands in. */
const DEFAULT_RULE_QUERY = `query ($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      repository { defaultBranchRef { refUpdateRule { requiredApprovingReviewCount requiresCodeOwnerReviews } } }
    }
  }
}`;

const Rule = z.object({ requiredApprovingReviewCount: z.int().nullable() });
const Ruled = z.object({ defaultBranchRef: z.object({ refUpdateRule: Rule.nullable() }).nullable() });
const DefaultRule = z
  .object({ repository: z.object({ pullRequest: z.object({ repository: Ruled }) }) })
  .transform(({ repository }) => repository.pullRequest.repository.defaultBranchRef?.refUpdateRule ?? null);

function unusedName(): string {
  return `absent-${randomBytes(12).toString("hex")}`;
}

export async function tryRepository({ trial, scratch: { github, defaultBranch }, number }: PullContext): Promise<void> {
  await trial.check("missing", async () => {
    if ((await trial.read(() => branchTip(github, unusedName()))) !== undefined)
      throw new Broken("GitHub shows a branch that does not exist.");
    if ((await trial.read(() => readDefaultFile(github, unusedName()))) !== undefined)
      throw new Broken("GitHub shows a file that does not exist.");
  });
  let hasClassicRule = false;
  await trial.check("rules", async () => {
    const classic = await trial.read(() => readClassicRule(github, defaultBranch));
    if (classic.kind === "refused") throw new Broken(`${classic.reason}.`);
    if (classic.kind === "no-branch") throw new Broken(`GitHub shows no branch ${code(defaultBranch)}.`);
    const rulesets = await trial.read(() => readRulesets(github, defaultBranch));
    hasClassicRule = classic.checks.length > 0;
    return `${code(defaultBranch)} requires ${plural(classic.checks.length + rulesets.checks.length, "check")}.`;
  });
  await trial.check("classic-reviews", async () => {
    if (!hasClassicRule) throw new NotTried(`To try it, require a check of ${code(defaultBranch)} by a classic rule.`);
    const { owner, name } = github.repository;
    const rule = await trial.read(() => github.api.query(DEFAULT_RULE_QUERY, { owner, name, number }, DefaultRule));
    if (rule === null) throw new Broken(`${code(defaultBranch)} has a classic rule, and GraphQL shows the App none.`);
    return `${code(defaultBranch)} requires ${plural(rule.requiredApprovingReviewCount ?? 0, "approval")} by it.`;
  });
}

/** `login` has pushed, so their role is at least write. */
export async function tryPeople({ trial, scratch: { github } }: TrialContext, login: string): Promise<void> {
  const mayWrite = await trial.check("roles", async () => {
    const nobody = unusedName();
    const people = await trial.read(() => readPeople(github, [login, nobody], [], true));
    const [own = "none", strangers] = [people.get(login)?.role, people.get(nobody)?.role];
    if (!["write", "maintain", "admin"].includes(own))
      throw new Broken(`${code(login)} has pushed, yet reads as ${code(own)}.`);
    if (strangers !== "none") throw new Broken("An account that does not exist has a role.");
    return `${code(login)} has ${code(own)}.`;
  });
  if (!mayWrite) return;
  await trial.check("teams", async () => {
    const team = `${github.repository.owner.toLowerCase()}/${unusedName()}`;
    const people = await trial.read(() => readPeople(github, [login], [team], true));
    if (people.get(login)?.teams.get(team) !== false) throw new Broken("A team that does not exist has a member.");
    return "Tried with a team that does not exist.";
  });
}
