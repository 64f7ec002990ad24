import type { Command } from "../commands/command.ts";
import type { Affected, AffectedStack } from "../pulls/stack-status.ts";
import { audit, editState, type Draft } from "../subjects/draft.ts";
import { holdsOf, type HeldState } from "./repository-record.ts";

/** The caller has made sure that no other pull request holds any of them. */
export function takeHolds(draft: Draft, pull: number, command: Command, all: readonly AffectedStack[]): void {
  for (const stack of all.flatMap((affected) => [affected.stack, ...affected.movedFrom])) {
    const entry = editState(draft, stack.state);
    if (entry.hold === null) audit(draft, { kind: "hold-taken", actor: command.author, stackId: stack.id });
    entry.hold = { pull, stackId: stack.id, status: "held", takenAt: command.at, apply: entry.hold?.apply ?? null };
  }
}

export function releaseHold(draft: Draft, { state, hold }: HeldState): void {
  const entry = editState(draft, state);
  entry.hold = null;
  entry.generation += 1;
  if (holdsOf(draft.repoRecord, hold.pull).length === 0) delete draft.repoRecord.waits[hold.pull];
  audit(draft, { kind: "hold-released", stackId: hold.stackId, detail: `held by #${hold.pull}` });
}

export function resumeHolds(draft: Draft, pull: number): void {
  for (const { hold } of holdsOf(draft.repoRecord, pull)) hold.status = "held";
}

/** Records which holders this one waits for, to detect deadlocks, and follows a held stack to its new directory. */
export function describeHolds(draft: Draft, pull: number, all: readonly Affected[]): void {
  const own = holdsOf(draft.repoRecord, pull);
  const ids = new Map(all.map(({ stack }) => [stack.state, stack.id]));
  for (const { state, hold } of own) hold.stackId = ids.get(state) ?? hold.stackId;
  const holders = [...new Set(all.flatMap(({ heldBy }) => heldBy?.pull ?? []))].toSorted(
    (first, second) => first - second,
  );
  if (own.length > 0 && holders.length > 0) draft.repoRecord.waits[pull] = holders;
  else delete draft.repoRecord.waits[pull];
}
