import { dropRuns, queueRun, type Draft } from "../pulls/draft.ts";
import type { Feed } from "../layers/upstream-status.ts";
import { stateEntry } from "../holds/repository-record.ts";
import { stateOf, type Run, type TaskOf } from "../runs/run.ts";
import type { Stack } from "../stacks/stack.ts";
import { bindingOf } from "../pulls/stack-status.ts";
import { wantReadings } from "../layers/request-outputs.ts";
import { basisFor } from "./checks.ts";

/** Keeps the docket small. It is for each pool, so that one with no worker holds up no other. */
const STACKS_AT_A_TIME = 16;

export interface Waiting {
  stack: Stack;
  feed: Feed;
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
function planTask({ docket, ledger }: Draft, { stack, feed }: Waiting, given: Record<string, string>): TaskOf<"plan"> {
  return {
    kind: "plan",
    stack: { ...stack, rules: { ...stack.rules, policies: null } },
    binding: { ...bindingOf(docket, ledger, stack, feed), upstream: basisFor(ledger, stack) },
    starts: stateEntry(ledger, stack.state).starts,
    preview: true,
    given,
  };
}

/** Keeps plans and readings going for the first stacks that wait, and for no others. */
export function wantChecks(draft: Draft, waiting: readonly Waiting[]): void {
  const { docket, ledger } = draft;
  const bases = new Map<string | undefined, string>(waiting.map(({ stack }) => [stack.state, basisFor(ledger, stack)]));
  const isPlan = (run: Run): boolean => run.task.kind === "plan";
  dropRuns(draft, ({ task }) => task.kind === "plan" && task.binding.upstream !== bases.get(task.stack.state));
  const begun = new Set(docket.runs.filter(isPlan).map(stateOf));
  const unplanned = firstInEachPool(waiting, begun).filter(({ stack }) => !begun.has(stack.state));
  wantReadings(
    draft,
    unplanned.map((each) => ({ ...each, status: { kind: "planning" } })),
  );
  for (const each of unplanned)
    if (each.feed.kind === "ready") queueRun(draft, planTask(draft, each, each.feed.supply.given));
}
