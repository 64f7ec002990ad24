import { type BlockerMessage, toMessage } from "../../domain/blockers/blocker.ts";
import type { Hold } from "../../domain/holds/repository-record.ts";
import type { Ending } from "../../domain/pulls/pull-request-record.ts";
import { HALT_LABELS, FINAL_LABELS } from "./status.ts";

export type EndedStack = Ending["stacks"][number] & { status: string; unfinished: boolean };

/** An apply that failed or was lost may have changed much, so "not applied" would be a guess. */
export function stacksAtEnd({ stacks }: Ending, holds: readonly Hold[]): EndedStack[] {
  const outcomes = new Map(holds.map(({ stackId, apply }) => [stackId, apply?.outcome]));
  return stacks.map((stack) => {
    const outcome = stack.finalStatus === "unapplied" ? outcomes.get(stack.id) : undefined;
    const unfinished = outcome === "failed" || outcome === "unknown";
    const status = unfinished ? HALT_LABELS[`apply-${outcome}`] : FINAL_LABELS[stack.finalStatus];
    return { ...stack, unfinished, status };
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

export function keptHold({ stackId, status }: Hold): BlockerMessage {
  return toMessage({ code: "kept-hold", stack: stackId, diverged: status === "diverged" });
}
