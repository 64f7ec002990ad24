import { isDeepStrictEqual } from "node:util";
import { isAboutChecks } from "../blockers/blocker.ts";
import type { PullRequestRecord } from "../pulls/pull-request-record.ts";
import type { RuleContext } from "../pulls/rule-context.ts";
import { type Affected, isPlanning, withoutLists } from "../pulls/stack-status.ts";
import type { Draft } from "../subjects/draft.ts";
import { branchReviews } from "./branch-review-rules.ts";
import { checksFor, requiredChecks } from "./required-check-rules.ts";

/** Notes the other checks that an apply now depends on. CI sends many events, and only these wake the pull request. */
export function watchChecks({ record, facts, now }: Draft & RuleContext, all: readonly Affected[]): void {
  const rules = facts.branchRules;
  // The next plan will most likely need the same checks, so keep the list and the polling interval.
  if (rules === null && all.some(isPlanning)) return;
  const stacks = withoutLists(all).flatMap(({ stack, status }) =>
    status.kind === "planned" || status.kind === "applying" ? stack : [],
  );
  const names = [...new Set(rules ? stacks.flatMap((stack) => checksFor(rules, stack).map(({ name }) => name)) : [])];
  const unmet =
    stacks.length > 0 &&
    [...branchReviews(facts), ...stacks.flatMap((stack) => requiredChecks(facts, stack))].some(isAboutChecks);
  const earlier = record.watchedChecks;
  if (names.length === 0 && !unmet) delete record.watchedChecks;
  else if (earlier !== undefined && isDeepStrictEqual(earlier.names, names) && (earlier.unmet || !unmet))
    earlier.unmet = unmet;
  else record.watchedChecks = { names, unmet, since: now };
}

/**
 * When to poll an unmet check again. The wait doubles each time. Polling is needed because a webhook can be lost, and
 * GitHub sends none for a changed rule, nor for a commit status unless the App has that permission.
 */
export function nextChecksPoll({ watchedChecks }: PullRequestRecord, leaseMs: number, now: number): number[] {
  if (watchedChecks?.unmet !== true) return [];
  return [Math.max(watchedChecks.since + leaseMs, now + (now - watchedChecks.since))];
}
