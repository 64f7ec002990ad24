import type { Ending } from "../../domain/pulls/pull-request-record.ts";
import type { Hold } from "../../domain/holds/repository-record.ts";
import type { Blocker } from "../../domain/blockers/blocker.ts";
import { typed } from "../../domain/commands/syntax.ts";
import { code } from "../../domain/text/text.ts";
import { HALTS, FINAL_STATUSES } from "./status.ts";

export type EndedStack = Ending["stacks"][number] & { status: string; unfinished: boolean };

/** An apply that failed or was lost may have changed much, so "not applied" would be a guess. */
export function stacksAtEnd({ stacks }: Ending, holds: readonly Hold[]): EndedStack[] {
  const outcomes = new Map(holds.map(({ stackId, apply }) => [stackId, apply?.outcome]));
  return stacks.map((stack) => {
    const outcome = stack.finalStatus === "unapplied" ? outcomes.get(stack.id) : undefined;
    const unfinished = outcome === "failed" || outcome === "unknown";
    return { ...stack, unfinished, status: unfinished ? HALTS[`apply-${outcome}`] : FINAL_STATUSES[stack.finalStatus] };
  });
}

/** `ending` is null while an apply is finishing or the merge is being looked at. */
export function endedHeadline(state: "closed" | "merged", ending: Ending | null): string {
  const ended = state === "merged" ? "Merged" : "Closed";
  if (ending === null) return `${ended}; waiting for its last run to end`;
  return state === "merged" && ending.warnings.length > 0
    ? "Merged with changes that are not known to be applied"
    : ended;
}

export function keptHold({ stackId, status }: Hold): Blocker {
  const why =
    status === "diverged"
      ? "no apply branch is known to have what was applied."
      : "it was applied and not merged. Reopen this pull request and merge it, as it is or with a revert applied.";
  return {
    code: "kept-hold",
    summary: `${code(stackId)} stays held: ${why}`,
    remedy: `A maintainer can comment ${typed("unlock", stackId)} to let others go on.`,
  };
}
