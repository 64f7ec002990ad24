import { isDeepStrictEqual } from "node:util";
import type { BlockerMessage } from "../blockers/blocker.ts";
import { stateEntry } from "../holds/repository-record.ts";
import { plansOf } from "../plans/entry.ts";
import { openSteps, type PullRequestRecord } from "../pulls/pull-request-record.ts";
import type { Affected } from "../pulls/stack-status.ts";
import type { OutcomeOf } from "../runs/outcome.ts";
import { stateOf, type TaskOf } from "../runs/run.ts";
import type { Stack } from "../stacks/stack.ts";
import { dropRuns, keepRuns, type Draft } from "../subjects/draft.ts";
import type { PlanningRecord, PlanningKind } from "../subjects/subject-record.ts";
import { basisOf, isRead } from "./outputs-run.ts";

/**
 * While an apply waits for a worker, its upstreams' outputs are read this often. It never starts on much older ones.
 */
const REREAD_AFTER_MS = 5 * 60_000;
export const MAX_OUTPUTS_AGE_MS = 3 * REREAD_AFTER_MS;

/** Someone may have applied an upstream by hand, so its outputs are read again when a stack is next to be applied. */
export function rereadOutputs(draft: Draft, sources: readonly Stack[]): void {
  const states = new Set<string | undefined>(sources.map(({ state }) => state));
  dropRuns(draft, (run) => run.task.kind === "read" && states.has(stateOf(run)));
  for (const [state, outputsRun] of Object.entries(draft.record.outputsRuns))
    if (states.has(state)) outputsRun.fresh = false;
}

export function isFresh({ record, now }: Draft<PlanningKind>, { state }: Stack): boolean {
  const outputsRun = record.outputsRuns[state];
  return outputsRun?.fresh === true && now - outputsRun.at < REREAD_AFTER_MS;
}

export function voidOutputsRuns(draft: Draft<PlanningKind>): void {
  dropRuns(draft, (run) => run.task.kind === "read");
  for (const outputsRun of Object.values(draft.record.outputsRuns)) outputsRun.basis = null;
}

/** A stack that waits to know its upstreams' outputs. One whose apply is due takes only `fresh` ones. */
interface Reader {
  sources: readonly Stack[];
  fresh: boolean;
}

export function readersAmong(record: PullRequestRecord, all: readonly Affected[]): Reader[] {
  const started = new Set(record.runs.filter(({ phase }) => phase === "started").map(stateOf));
  const due = new Set(openSteps(record).flatMap(({ step }) => (step.begun ? step.state : [])));
  return all.flatMap(({ stack, status, upstreamStatus: { sources } }) => {
    const fresh = due.has(stack.state) && !started.has(stack.state);
    return fresh || status.kind === "planning" || status.kind === "deferred" ? { sources, fresh } : [];
  });
}

/** Keeps one run going for each upstream whose outputs a stack is waiting to know. */
export function requestOutputsRuns(draft: Draft<PlanningKind>, readers: readonly Reader[]): void {
  const wanted = readers.flatMap(({ sources, fresh }) =>
    sources.flatMap((stack): TaskOf<"read">[] => {
      const { hold, starts } = stateEntry(draft.repoRecord, stack.state);
      const known = isRead(draft, stack) && (!fresh || isFresh(draft, stack));
      if (known || hold?.apply?.outcome === "running") return [];
      return [{ kind: "read", stack, basis: basisOf(draft, stack), starts }];
    }),
  );
  keepRuns(draft, "read", wanted, (going, fresh) => isDeepStrictEqual(going.basis, fresh.basis));
}

export function storeOutputsRun(
  { record, now }: Draft<PlanningKind>,
  { stack, basis, starts }: TaskOf<"read">,
  seen: OutcomeOf<"read"> | { passing: boolean; blockers: BlockerMessage[] },
): void {
  if ("values" in seen) Object.assign(record.values, seen.values);
  const earlier = record.outputsRuns[stack.state];
  const [outputs, failure] = "outputs" in seen ? [seen.outputs, null] : [earlier?.outputs ?? {}, seen];
  const lists = { ...earlier?.lists };
  for (const [name, { names }] of Object.entries(outputs)) {
    if (names === null) continue;
    // `default` is listed only while it holds something, and must not drop out because this pull request emptied it.
    const emptied = stack.links.listsWorkspaces && lists[name]?.includes("default") && !names.includes("default");
    lists[name] = emptied ? ["default", ...names] : names;
  }
  record.outputsRuns[stack.state] = { basis, starts, at: now, fresh: true, outputs, lists, failure };
}

export function dropUnusedValues(record: PlanningRecord): void {
  const used = new Set([
    ...Object.values(record.outputsRuns).flatMap(({ outputs }) => Object.values(outputs).map(({ hash }) => hash)),
    ...plansOf(record).flatMap(({ given, summary }) => [given, summary.outputs.known].flatMap(Object.values<string>)),
    ...record.runs.flatMap(({ task }) => ("given" in task ? Object.values(task.given) : [])),
  ]);
  for (const hash of Object.keys(record.values)) if (!used.has(hash)) delete record.values[hash];
}
