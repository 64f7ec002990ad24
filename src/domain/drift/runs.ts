import { stateEntry } from "../holds/repository-record.ts";
import { requestOutputsRuns } from "../layers/request-outputs.ts";
import type { UpstreamStatus } from "../layers/upstream-status.ts";
import { bindingOf } from "../plans/binding.ts";
import { stateOf, type Run, type TaskOf } from "../runs/run.ts";
import type { Stack } from "../stacks/stack.ts";
import { isStack, type StackOrList } from "../stacks/target-list.ts";
import { dropRuns, queueRun, type Draft } from "../subjects/draft.ts";
import { basisFor } from "./checks.ts";

/** Keeps the record small. The limit is for each pool, so that a pool with no worker holds up no other. */
const STACKS_AT_A_TIME = 16;

export interface Waiting {
  stack: StackOrList;
  upstreamStatus: UpstreamStatus;
}

function firstInEachPool(all: readonly Waiting[], begun: ReadonlySet<string | undefined>): Waiting[] {
  const taken = new Map<string, number>();
  return all
    .toSorted((a, b) => Number(begun.has(b.stack.state)) - Number(begun.has(a.stack.state)))
    .filter(({ stack: { rules } }) => {
      const before = taken.get(rules.pools.plan) ?? 0;
      taken.set(rules.pools.plan, before + 1);
      return before < STACKS_AT_A_TIME;
    });
}

/** Always a preview, which stores no bundle. Policies judge changes that someone proposes, so none is run. */
function planTask(draft: Draft<"drift">, stack: Stack, ready: UpstreamStatus & { kind: "ready" }): TaskOf<"plan"> {
  return {
    kind: "plan",
    stack: { ...stack, rules: { ...stack.rules, policies: null } },
    binding: { ...bindingOf(draft, stack, ready), upstream: basisFor(draft.repoRecord, stack) },
    starts: stateEntry(draft.repoRecord, stack.state).starts,
    preview: true,
    given: ready.values.given,
  };
}

/** Keeps plans and outputs runs going for the first waiting stacks of each pool, and for no others. */
export function requestChecks(draft: Draft<"drift">, waiting: readonly Waiting[]): void {
  const { record, repoRecord } = draft;
  const bases = new Map<string | undefined, string>(
    waiting.map(({ stack }) => [stack.state, basisFor(repoRecord, stack)]),
  );
  const isPlan = (run: Run): boolean => run.task.kind === "plan";
  dropRuns(draft, ({ task }) => task.kind === "plan" && task.binding.upstream !== bases.get(task.stack.state));
  const begun = new Set(record.runs.filter(isPlan).map(stateOf));
  const unplanned = firstInEachPool(waiting, begun).filter(({ stack }) => !begun.has(stack.state));
  requestOutputsRuns(
    draft,
    unplanned.map(({ upstreamStatus: { sources } }) => ({ sources, fresh: false })),
  );
  for (const { stack, upstreamStatus } of unplanned) {
    if (isStack(stack) && upstreamStatus.kind === "ready") queueRun(draft, planTask(draft, stack, upstreamStatus));
  }
}
