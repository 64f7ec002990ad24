import { z } from "zod";
import { openSteps, type PullRequestRecord } from "../pulls/pull-request-record.ts";
import { Code, StateId } from "../stacks/stack.ts";
import { emptyRepoRecord, holdsOf, stateEntry, type Hold, type RepositoryRecord } from "./repository-record.ts";

/** A hold as the summary comment's marker stores it, to outlive Redis. It never says that an apply succeeded. */
export const Mark = z.object({
  state: StateId,
  stackId: z.string(),
  takenAt: z.number(),
  /** `applying` is written before the apply may start. */
  phase: z.enum(["held", "applying", "ended"]),
  code: Code.nullable(),
  unsaved: z.literal(true).optional(),
});
export type Mark = z.infer<typeof Mark>;

export function marksOf(record: PullRequestRecord, repoRecord: RepositoryRecord, pull: number): Mark[] {
  const due = new Set(openSteps(record).map(({ step }) => step.state));
  return holdsOf(repoRecord, pull).map(({ state, hold: { stackId, takenAt, apply } }) => {
    const held = { state, stackId, takenAt };
    if (due.has(state)) return { ...held, phase: "applying", code: record.entries[state]?.plan?.code ?? null };
    if (apply === null) return { ...held, phase: "held", code: null };
    const phase = apply.outcome === "unknown" ? "applying" : "ended";
    return { ...held, phase, code: apply.code, ...(stateEntry(repoRecord, state).unsaved && { unsaved: true }) };
  });
}

function holdFrom(pull: number, { stackId, takenAt, phase, code }: Mark): Hold {
  // "failed" claims the least that an ended apply can: it started, and it is not known to have worked.
  const outcome = phase === "applying" ? "unknown" : "failed";
  const apply = phase === "held" ? null : ({ outcome, runId: null, digest: null, code } as const);
  return { pull, stackId, status: "held", takenAt, apply };
}

/** A released hold's mark can linger until its comment is edited, so of two marks on one state the later wins. */
export function rebuildRepoRecord(
  marked: readonly { pull: number; marks: readonly Mark[] }[],
  now: number,
): RepositoryRecord {
  const repoRecord = emptyRepoRecord(now);
  for (const { pull, marks } of marked) {
    for (const mark of marks) {
      if ((repoRecord.states[mark.state]?.hold?.takenAt ?? -Infinity) > mark.takenAt) continue;
      const unsaved = { runId: null, kept: false, facts: null, appliedAt: mark.takenAt };
      repoRecord.states[mark.state] = {
        ...stateEntry(repoRecord, mark.state),
        hold: holdFrom(pull, mark),
        ...(mark.unsaved && { unsaved }),
      };
    }
  }
  return repoRecord;
}
