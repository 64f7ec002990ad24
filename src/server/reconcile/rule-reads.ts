import { isDeepStrictEqual } from "node:util";
import type { BranchRules } from "../../domain/approval/branch-rules.ts";
import type { PullFacts } from "../../domain/pulls/facts.ts";
import { mayNeedRules, rulesMatter, type Lookups } from "../../domain/pulls/lookups.ts";
import type { PullSubject } from "../../domain/subjects/subject.ts";
import { readReviewDecision } from "../github/branch-rules/review-decision.ts";
import { withBranchRules } from "../github/reads/pulls.ts";
import type { RepoServices } from "../services.ts";
import { confirmFacts } from "./catch-up.ts";

function allPassed({ checked, results, unreadable }: BranchRules): boolean {
  if (unreadable.reviews.length + unreadable.checks.length > 0) return false;
  const reported = new Set(results.map(({ name }) => name));
  return checked.every((name) => reported.has(name)) && results.every(({ state }) => state === "passed");
}

/**
 * Adds the base branch's rules to the facts in hand, once they can decide what the comment says. A command and the start
 * of an apply read them with the rest, and never come this way.
 *
 * `midRound` is a reconcile that only a plan's result has woken. Checks that have been watched since they passed are not
 * read again for it, nor GitHub's verdict on the same reviews: a change would have been announced.
 */
export async function withRulesIfNeeded(
  services: RepoServices,
  subject: PullSubject,
  { facts, wanted, midRound }: { facts: PullFacts; wanted: Lookups; midRound: boolean },
): Promise<PullFacts> {
  if (facts.branchRules !== null || !mayNeedRules(facts, wanted)) return facts;
  const records = await services.store.records.current(subject);
  if (!rulesMatter({ ...records, facts, now: Date.now() })) return facts;
  const { store, sharedRules, github } = services;
  const { head, baseRef, reviews, updatedAt } = facts;
  const passed = await store.passedRules.take(subject);
  const watch = records.record.watchedChecks;
  const isWatched = watch === undefined ? passed?.rules.checked.length === 0 : !watch.unmet;
  const isSame = isDeepStrictEqual([passed?.head, passed?.baseRef, passed?.reviews], [head, baseRef, reviews]);
  const earlier = midRound && isWatched && isSame ? passed : undefined;
  const decision = earlier ? { ...earlier.decision, updatedAt } : await readReviewDecision(github, facts);
  const savings = midRound ? { shared: sharedRules, earlier: earlier?.rules } : {};
  const ruled = await withBranchRules(github, facts, decision, wanted.checks, savings);
  await confirmFacts(services, ruled, wanted);
  const { branchRules: rules, reviewRequired } = ruled;
  if (rules !== null && !reviewRequired && allPassed(rules))
    await store.passedRules.save(subject, { head, baseRef, reviews, rules, decision });
  return ruled;
}
