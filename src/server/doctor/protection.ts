import { CHECK_NAMES } from "../../domain/approval/branch-rules.ts";
import { code, some } from "../../domain/text/text.ts";
import { readClassicRule, readRulesets, type Requirement } from "../github/branch-rules/protection.ts";
import type { RepositoryApi } from "../github/client/app.ts";
import { isRefusal } from "../github/client/refusals.ts";
import { failed, passed, refused, unchecked, unreadable, warning, type Finding } from "./finding.ts";

interface Branch {
  /** As a sentence names it. */
  title: string;
  /** The repository's settings. */
  page: string;
  appId: number;
  requirements: Requirement[];
  /** For each kind of rule that could not be read. */
  gaps: Finding[];
}

const NAMES = Object.values(CHECK_NAMES);

function named(names: readonly string[]): string {
  return names.map(code).join(" and ");
}

function pageOf({ page }: Branch, rules: readonly Requirement[]): string {
  return `${page}/${rules.some(({ rule }) => rule === "ruleset") ? "rules" : "branches"}`;
}

function judgeBypass(branch: Branch, pinned: readonly Requirement[]): Finding[] {
  const open = pinned.filter(({ name }) => !pinned.some((other) => other.name === name && other.bypass === "nobody"));
  if (open.length === 0) return [];
  const page = pageOf(branch, open);
  if (open.every(({ bypass }) => bypass === "administrators")) {
    const remedy = `Choose "Do not allow bypassing the above settings" at ${page}.`;
    return [warning(`Administrators can merge into ${branch.title} without them.`, remedy)];
  }
  const summary = `The App lacks the permission to see who may bypass the rules of ${branch.title}.`;
  return [unchecked(summary, `Make sure that the bypass list is empty, at ${page}.`)];
}

/** All rules hold at once. So one that pins a check is enough, and one that pins it to another App can never be met. */
function judge(branch: Branch): Finding[] {
  const { title, appId, gaps } = branch;
  const rules = branch.requirements.filter(({ name }) => NAMES.some((each) => each === name));
  const having = (test: (source: Requirement["source"]) => boolean): string[] =>
    NAMES.filter((check) => rules.some(({ name, source }) => name === check && test(source)));
  const foreign = having((source) => typeof source === "number" && source !== appId);
  const pinned = having((source) => source === appId);
  const choose = `Choose this App as the source, at ${pageOf(branch, rules)}.`;
  const findings: Finding[] = [];
  if (foreign.length > 0)
    findings.push(failed(`${title} wants ${named(foreign)} from another App, so nothing can merge.`, choose));
  const rest = NAMES.filter((name) => !pinned.includes(name) && !foreign.includes(name));
  if (findings.length === 0 && rest.length === 0) {
    const own = rules.filter(({ source }) => source === appId);
    return [passed(`${title} requires both checks, from this App.`), ...judgeBypass(branch, own)];
  }
  // What was not found may be in the rules that could not be read.
  if (gaps.length > 0) return findings;

  const unsure = having((source) => source === "unknown").filter((name) => rest.some((each) => each === name));
  const loose = having((source) => source === "any").filter((name) => rest.some((each) => each === name));
  const absent = rest.filter((name) => !unsure.includes(name) && !loose.includes(name));
  if (absent.length > 0) {
    const remedy = `Require ${absent.length > 1 ? "both" : "it"}, with this App as the source, at ${pageOf(branch, rules)}. GitHub offers a check once a pull request has had it.`;
    findings.push(
      failed(`${title} does not require ${named(absent)}, so a pull request can merge regardless.`, remedy),
    );
  }
  if (loose.length > 0)
    findings.push(
      failed(`${title} takes ${named(loose)} from any source, so anyone with write access can fake it.`, choose),
    );
  if (unsure.length > 0)
    findings.push(unchecked(`${title} requires ${named(unsure)}, but GitHub does not show from which source.`, choose));
  return findings;
}

/** Nothing is applied in plan-only mode, so the check for that never passes. */
function judgePlanOnly(branch: Branch): Finding[] {
  const rules = branch.requirements.filter(({ name }) => name === CHECK_NAMES.apply);
  const [title, check] = [`${branch.title} is in plan-only mode`, code(CHECK_NAMES.apply)];
  if (rules.length > 0) {
    const remedy = `Stop requiring it until that mode is off, at ${pageOf(branch, rules)}.`;
    return [failed(`${title} and requires ${check}, so no change to a stack can merge.`, remedy)];
  }
  return branch.gaps.length > 0 ? branch.gaps : [passed(`${title}, and rightly does not require ${check}.`)];
}

function judgeWorkflows({ title }: Branch, workflows: readonly string[]): Finding[] {
  if (workflows.length === 0) return [];
  const summary = `${title} requires the workflow ${some(workflows)}, and GitHub does not show which checks belong to it, so nothing can be applied.`;
  return [failed(summary, "List the checks that an apply needs under `require_checks`, in planlock.yml.")];
}

/** With `byBranch`, some stack has no `require_checks`, and so needs the checks that the branch requires. */
export async function checkProtection(
  github: RepositoryApi,
  name: string,
  gitUrl: string,
  byBranch: boolean,
): Promise<Finding[]> {
  const { repository, appId, admission } = github;
  const fullName = `${repository.owner}/${repository.name}`;
  const [title, page] = [`${code(name)} of ${code(fullName)}`, `${gitUrl}/${fullName}/settings`];
  const gaps: Finding[] = [];
  const addRefusal = (finding: Finding, permission: string): void => {
    const remedy = `Grant it ${code(permission)}. Until then, applies are refused.`;
    gaps.push(admission.limits.planOnly ? finding : failed(finding.summary, remedy));
  };
  const gap =
    (what: string, permission: string) =>
    (error: unknown): undefined => {
      const finding = unreadable(`the ${what} of ${title}`, error, `Grant it ${code(permission)}.`);
      if (isRefusal(error)) addRefusal(finding, permission);
      else gaps.push(finding);
    };
  const classic = await readClassicRule(github, name).catch(gap("protection rules", "contents: read"));
  if (classic?.kind === "refused") {
    const finding = refused(`the protection rules of ${title}`, `${classic.reason}.`, "Grant it `contents: read`.");
    addRefusal(finding, "contents: read");
  }
  if (classic?.kind === "no-branch")
    return [
      unchecked(`${code(fullName)} has no branch ${code(name)}.`, "Push it, or take it out of `apply_branches`."),
    ];
  const rulesets = await readRulesets(github, name).catch(gap("rulesets", "metadata: read"));
  const requirements = [...(classic?.kind === "shown" ? classic.checks : []), ...(rulesets?.checks ?? [])];
  const branch = { title, page, appId, requirements, gaps };
  if (admission.limits.planOnly) return judgePlanOnly(branch);
  return [...judge(branch), ...gaps, ...judgeWorkflows(branch, byBranch ? (rulesets?.workflows ?? []) : [])];
}
