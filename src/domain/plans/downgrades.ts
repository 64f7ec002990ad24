import type { Blocker } from "../blockers/blocker.ts";
import { groupBy } from "../collections/group-by.ts";
import type { RepositoryRecord } from "../holds/repository-record.ts";
import type { Stack } from "../stacks/stack.ts";
import type { RefusedDowngrade } from "../stacks/version-floor.ts";
import type { Problem } from "../text/problem.ts";
import { code, some } from "../text/text.ts";
import type { PlanSummary } from "./changes.ts";

/* A pull request cannot pick an older release than its stack's. The worker sees to most of that, and this says so. */

/** Completes "The pull request picks … for" with `stacks`. */
export function downgradeProblem({ asked, ran }: RefusedDowngrade, stacks = "the stack"): Problem {
  return {
    summary: `A pull request cannot pick an older release than a stack's, so ${code(ran)} counts for ${stacks}, and not ${code(asked)}.`,
    remedy:
      "To go back, merge the older pin in a pull request of its own, with a `required_version` that allows both releases. It takes effect after the merge.",
  };
}

/** One note for all the stacks that one pin would have taken back. */
export function downgradeNotes(plans: readonly { stackId: string; summary: PlanSummary }[]): Problem[] {
  const all = plans.flatMap(({ stackId, summary }) => (summary.downgrades ?? []).map((each) => ({ stackId, ...each })));
  return [...groupBy(all, ({ asked, ran }) => `${asked} ${ran}`).values()].flatMap((alike) =>
    alike.slice(0, 1).map((first) => downgradeProblem(first, some(alike.map(({ stackId }) => stackId)))),
  );
}

/** The release of each program in a label such as "tofu 1.11.5 and terragrunt 1.0.6". */
export function releasesIn(label: string): Map<string, string> {
  const found = label.matchAll(/\b(tofu|terraform|terragrunt) (\d+\.\d+\.\d+\S*)/g);
  return new Map([...found].map(([, product = "", release = ""]) => [product, release]));
}

/** A prerelease counts as its release. */
function isOlder(release: string, other: string): boolean {
  const [own = "", others = ""] = [release, other].map((each) => each.replace(/[-+].*/s, ""));
  return own.localeCompare(others, "en", { numeric: true }) < 0;
}

/**
 * A new stack may lead to an existing state by an address that discovery cannot connect with it. The plan's lineage
 * then shows whose state it is. `movedFrom` are the removed stacks that were found to have that state.
 */
export function notOlderThanItsState(
  repoRecord: RepositoryRecord,
  [stack, ...movedFrom]: readonly [Stack, ...Stack[]],
  summary: PlanSummary | undefined,
): Blocker[] {
  const lineage = summary?.state?.lineage;
  if (summary === undefined || !lineage || !stack.settings.versionFloors?.some(({ isNew }) => isNew)) return [];
  const labels = [
    ...Object.values(repoRecord.states).flatMap(({ lastApply }) =>
      lastApply?.lineage === lineage ? lastApply.binaryVersion : [],
    ),
    ...movedFrom.map(({ settings: { binary, binaryVersion = "", terragruntVersion = "" } }) =>
      [binary, binaryVersion, "and terragrunt", terragruntVersion].join(" "),
    ),
  ];
  const ran = releasesIn(summary.binaryVersion);
  for (const [product, release] of labels.flatMap((label) => [...releasesIn(label)])) {
    const own = ran.get(product);
    if (own !== undefined && isOlder(own, release)) return [{ code: "older-release", product, ran: own, release }];
  }
  return [];
}
