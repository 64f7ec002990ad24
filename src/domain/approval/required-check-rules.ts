import type { Blocker } from "../blockers/blocker.ts";
import type { PullFacts } from "../pulls/facts.ts";
import type { Stack } from "../stacks/stack.ts";
import type { Problem } from "../text/problem.ts";
import type { BranchRules, CheckResult, RequiredCheck } from "./branch-rules.ts";

/** `require_checks` chooses the names. Where the branch pins one of them to an App, that still holds. */
export function checksFor({ checks }: BranchRules, { rules }: Stack): RequiredCheck[] {
  if (rules.requireChecks === undefined) return checks;
  return rules.requireChecks.flatMap((name) => {
    const ofBranch = checks.filter((check) => check.name === name);
    return ofBranch.length > 0 ? ofBranch : [{ name, appId: null }];
  });
}

/** As on GitHub, a check run and a commit status that share a name must both pass. */
export function resultsOf({ results }: BranchRules, { name, appId }: RequiredCheck): CheckResult[] {
  return results.filter((result) => result.name === name && (appId === null || result.appId === appId));
}

export function unreadable(problems: readonly Problem[]): Blocker[] {
  return problems.map((problem) => ({ code: "rules-unreadable", why: "rules", problem }));
}

function passes(rules: BranchRules, required: RequiredCheck): Blocker[] {
  const check = required.name;
  const states = new Set(resultsOf(rules, required).map(({ state }) => state));
  if (states.has("failed")) return [{ code: "check-failed", check }];
  if (states.has("pending")) return [{ code: "check-pending", check }];
  if (states.has("passed")) return [];
  const { statuses } = rules.unreadable;
  if (statuses.length > 0)
    return statuses.map((problem) => ({ code: "rules-unreadable", why: "statuses", check, problem }));
  const fromAnotherApp = rules.results.some(({ name }) => name === check);
  return [{ code: "check-missing", check, expectedApp: fromAnotherApp ? required.appId : null }];
}

function knownWorkflows({ workflows }: BranchRules): Blocker[] {
  return workflows.length === 0 ? [] : [{ code: "rules-unreadable", why: "workflows", workflows }];
}

/** While a check has not been read, this passes it and `branchRulesRead` blocks. */
export function requiredChecks({ branchRules: rules }: PullFacts, stack: Stack): Blocker[] {
  const { requireChecks } = stack.rules;
  if (rules === null || requireChecks?.length === 0) return [];
  if (rules.unreadable.checks.length > 0) return unreadable(rules.unreadable.checks);
  const read = checksFor(rules, stack).filter(({ name }) => rules.checked.includes(name));
  return [
    ...(requireChecks === undefined ? knownWorkflows(rules) : []),
    ...read.flatMap((each) => passes(rules, each)),
  ];
}

/** The server reads the branch's rules only once a plan has its approvals. Until it has, no apply may start. */
export function branchRulesRead({ branchRules: rules }: PullFacts, stack: Stack): Blocker[] {
  if (rules !== null && checksFor(rules, stack).every(({ name }) => rules.checked.includes(name))) return [];
  return [{ code: "rules-unread" }];
}
