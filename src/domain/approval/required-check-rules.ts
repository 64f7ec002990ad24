import { fromProblems, type Blocker } from "../blockers/blocker.ts";
import type { BranchRules, CheckResult, RequiredCheck } from "./branch-rules.ts";
import type { PullFacts } from "../pulls/facts.ts";
import type { Stack } from "../stacks/stack.ts";
import { code, shorten, some } from "../text/text.ts";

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

const OR_LEAVE_OUT = "If it is not meant to run before an apply, leave it out of `require_checks`.";

function passes(rules: BranchRules, check: RequiredCheck): Blocker[] {
  const states = new Set(resultsOf(rules, check).map(({ state }) => state));
  const subject = `The required check ${code(shorten(check.name, 200))}`;
  if (states.has("failed"))
    return [{ code: "check-failed", summary: `${subject} has failed.`, remedy: "Push a fix, or run it again." }];
  if (states.has("pending"))
    return [{ code: "check-pending", summary: `${subject} has not finished.`, remedy: "Wait for it to pass." }];
  if (states.has("passed")) return [];
  if (rules.unreadable.statuses.length > 0) {
    return rules.unreadable.statuses.map(({ summary, remedy }) => ({
      code: "rules-unreadable",
      summary: `${subject} has no check run yet, and may be a commit status. ${summary}`,
      remedy,
    }));
  }
  if (rules.results.some(({ name }) => name === check.name)) {
    const summary = `${subject} must come from the App with the id ${check.appId}, and GitHub does not show that it did.`;
    return [{ code: "check-missing", summary, remedy: "Have that App report it, or change the branch's rule." }];
  }
  const summary = `${subject} has not been reported on this commit.`;
  return [{ code: "check-missing", summary, remedy: `Wait for it, or start it. ${OR_LEAVE_OUT}` }];
}

function knownWorkflows({ workflows }: BranchRules): Blocker[] {
  if (workflows.length === 0) return [];
  return [
    {
      code: "rules-unreadable",
      summary: `A ruleset requires the workflow ${some(workflows)}, and GitHub does not show which checks belong to it.`,
      remedy: "List the checks that an apply needs under `require_checks`, in the default branch's planlock.yml.",
    },
  ];
}

/** What was not read is left to `branchRulesRead`. */
export function requiredChecks({ branchRules: rules }: PullFacts, stack: Stack): Blocker[] {
  const { requireChecks } = stack.rules;
  if (rules === null || requireChecks?.length === 0) return [];
  if (rules.unreadable.checks.length > 0) return fromProblems("rules-unreadable", rules.unreadable.checks);
  const read = checksFor(rules, stack).filter(({ name }) => rules.checked.includes(name));
  return [
    ...(requireChecks === undefined ? knownWorkflows(rules) : []),
    ...read.flatMap((each) => passes(rules, each)),
  ];
}

/** They are read only once they can matter, so what was not read stands in the way. */
export function branchRulesRead({ branchRules: rules }: PullFacts, stack: Stack): Blocker[] {
  if (rules !== null && checksFor(rules, stack).every(({ name }) => rules.checked.includes(name))) return [];
  return [
    {
      code: "rules-unread",
      summary: "The base branch's rules and required checks have not been read yet.",
      remedy: "Wait a moment.",
    },
  ];
}

/** Whether a blocker is about other checks or the reading of rules, which no approval would lift. */
export function isAboutChecks(blocker: Blocker): boolean {
  return /^(check|rules)-/.test(blocker.code);
}
