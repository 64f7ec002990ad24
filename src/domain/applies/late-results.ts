import type { Step, StoredCommand } from "../commands/command.ts";
import type { Draft } from "../subjects/draft.ts";

/** An apply that was given up as unknown may still report. Its command's answer is then written again. */

function correct(command: StoredCommand, steps: readonly Step[]): void {
  for (const { planId, result } of command.lateResults ?? []) {
    for (const step of steps) if (step.planId === planId) step.result = result;
  }
  delete command.lateResults;
}

/**
 * An answer that is being posted is corrected in a later reconcile, or its receipt would mark the correction as posted.
 */
export function correctAnswers({ record }: Draft): void {
  for (const command of record.commands) {
    const { progress, lateResults } = command;
    if (lateResults === undefined || progress.kind === "answering") continue;
    const answer = progress.kind === "answered" ? progress.answer : undefined;
    correct(command, progress.kind === "applying" ? progress.steps : answer?.kind === "applied" ? answer.steps : []);
    if (answer !== undefined) command.progress = { kind: "answering", answer };
  }
}
