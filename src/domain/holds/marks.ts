import { z } from "zod";
import { openSteps, type Docket } from "../pulls/pull-request-record.ts";
import { emptyLedger, holdsOf, stateEntry, type Hold, type Ledger } from "./repository-record.ts";
import { Code, StateId } from "../stacks/stack.ts";

/** A hold as GitHub carries it, to outlive Redis. It vouches for no success: a new plan can show that. */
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

export function marksOf(docket: Docket, ledger: Ledger, pull: number): Mark[] {
  const due = new Set(openSteps(docket).map(({ step }) => step.state));
  return holdsOf(ledger, pull).map(({ state, hold: { stackId, takenAt, apply } }) => {
    if (due.has(state)) {
      return { state, stackId, takenAt, phase: "applying", code: docket.entries[state]?.plan?.code ?? null };
    }
    if (apply === null) return { state, stackId, takenAt, phase: "held", code: null };
    const phase = apply.outcome === "unknown" ? "applying" : "ended";
    return {
      state,
      stackId,
      takenAt,
      phase,
      code: apply.code,
      ...(stateEntry(ledger, state).unsaved && { unsaved: true }),
    };
  });
}

function holdFrom(pull: number, { stackId, takenAt, phase, code }: Mark): Hold {
  // "failed" claims the least that an ended apply can: it started, and it is not known to have worked.
  const outcome = phase === "applying" ? "unknown" : "failed";
  const apply = phase === "held" ? null : ({ outcome, runId: null, digest: null, code } as const);
  return { pull, stackId, status: "held", takenAt, apply };
}

/** A released hold's mark can linger until its comment is edited, so of two marks on one state the later wins. */
export function rebuildLedger(marked: readonly { pull: number; marks: readonly Mark[] }[], now: number): Ledger {
  const ledger = emptyLedger(now);
  for (const { pull, marks } of marked) {
    for (const mark of marks) {
      if ((ledger.states[mark.state]?.hold?.takenAt ?? -Infinity) > mark.takenAt) continue;
      const unsaved = { runId: null, kept: false, facts: null, appliedAt: mark.takenAt };
      ledger.states[mark.state] = {
        ...stateEntry(ledger, mark.state),
        hold: holdFrom(pull, mark),
        ...(mark.unsaved && { unsaved }),
      };
    }
  }
  return ledger;
}
