import type { BranchRules, CheckResult } from "../approval/branch-rules.ts";

/** Compares the checks that were read from GitHub with what a webhook said of one of them. */

function isSameCheck(read: CheckResult, said: CheckResult): boolean {
  if (read.kind !== said.kind) return false;
  return said.kind === "run"
    ? read.name === said.name && read.appId === said.appId
    : read.name.toLowerCase() === said.name.toLowerCase();
}

function wasLookedFor({ checked, unreadable }: BranchRules, { kind, name }: CheckResult): boolean {
  return kind === "run"
    ? unreadable.checks.length === 0 && checked.includes(name)
    : unreadable.statuses.length === 0 && checked.some((each) => each.toLowerCase() === name.toLowerCase());
}

/**
 * `older` is a read that lacks a result which would block. `doubtful` is one that only delays good news, or one that
 * shows as passed a run that was said to have failed: an App can change that, and nothing says which came last.
 */
export function checkLag(rules: BranchRules, said: CheckResult): "older" | "doubtful" | undefined {
  if (!wasLookedFor(rules, said)) return undefined;
  const read = rules.results.find((each) => isSameCheck(each, said));
  if (read === undefined || read.id < said.id) return said.state === "passed" ? "doubtful" : "older";
  if (read.id > said.id || said.state === "pending" || read.state === said.state) return undefined;
  return read.state === "failed" ? undefined : "doubtful";
}
