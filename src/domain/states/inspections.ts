import { awaitsPerson } from "../approval/bot-rules.ts";
import type { Inspection } from "../pulls/pull-request-record.ts";
import type { RuleContext } from "../pulls/rule-context.ts";
import type { TaskOf } from "../runs/run.ts";
import type { Discovery } from "../stacks/discovery.ts";
import { everyStack } from "../stacks/graph.ts";
import { isStack } from "../stacks/target-list.ts";
import { dropRuns, keepRuns, type Draft } from "../subjects/draft.ts";
import { revisionOf } from "../subjects/subject-record.ts";
import { movesOf } from "./moves.ts";

/** Keeps one run going for each state that has to be compared with another. */
export function requestInspections(draft: Draft & RuleContext, found: Discovery): void {
  const { record, facts } = draft;
  const revision = revisionOf(record);
  const stacks = facts.fork || awaitsPerson(draft) ? [] : movesOf(draft, facts.number, found).uninspected;
  const wanted = stacks.map((stack): TaskOf<"inspect"> => ({ kind: "inspect", stack, revision }));
  keepRuns(draft, "inspect", wanted, (going, fresh) => going.revision === fresh.revision);
  const listed = new Set([
    ...everyStack(found).keys(),
    ...found.stacks.filter(isStack).map(({ baseState }) => baseState),
  ]);
  for (const state of Object.keys(record.inspections ?? {})) if (!listed.has(state)) delete record.inspections?.[state];
}

export function storeInspection(
  { record }: Draft,
  { stack, revision }: TaskOf<"inspect">,
  result: Inspection["result"],
): void {
  record.inspections = { ...record.inspections, [stack.state]: { revision, result } };
}

/** Someone may have copied a state since it was inspected. */
export function inspectAgain(draft: Draft): void {
  dropRuns(draft, (run) => run.task.kind === "inspect");
  for (const inspection of Object.values(draft.record.inspections ?? {})) inspection.revision = 0;
}
