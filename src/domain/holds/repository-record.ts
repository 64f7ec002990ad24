import { z } from "zod";
import { Freeze } from "../rollouts/rollout.ts";
import { Code, StateId } from "../stacks/stack.ts";
import { KnownState, LastApply, UnsavedState } from "../states/lineage.ts";

/** The record that a state is, or is about to be, ahead of the base branch. */
export const Hold = z.object({
  pull: z.int(),
  stackId: z.string(),
  status: z.enum(["held", "orphaned", "diverged"]),
  /** When the holder's latest accepted `/apply` was written, by GitHub's clock. */
  takenAt: z.number(),
  /** The holder's latest apply on this state. Null while none has started. */
  apply: z
    .object({
      outcome: z.enum(["running", "applied", "failed", "unknown"]),
      /** A hold that was rebuilt from its marker on GitHub has no `digest`, and may lack the other two. */
      runId: z.string().nullable(),
      digest: z.string().nullable(),
      code: Code.nullable(),
    })
    .nullable(),
});
export type Hold = z.infer<typeof Hold>;

export const StateEntry = z.object({
  /** Rises whenever the state, or who may change it, may have changed. Plans are bound to it. */
  generation: z.int(),
  /** Rises at each apply start. Approvals are bound to it. */
  starts: z.int(),
  hold: Hold.nullable(),
  /** A pull request whose applied, unmerged change lost its hold to `/unlock`. */
  unlockedFrom: z.int().nullable(),
  known: KnownState.optional(),
  lastApply: LastApply.optional(),
  /** It blocks every pull request, until a plan finds it in the backend or a maintainer does without it. */
  unsaved: UnsavedState.optional(),
});
export type StateEntry = z.infer<typeof StateEntry>;

/** What all the pull requests of one repository share. */
export const RepositoryRecord = z.object({
  v: z.literal(1),
  /** When it was made or rebuilt. Nothing is known of merges before then. */
  since: z.number(),
  states: z.record(StateId, StateEntry),
  /** For each holder, the other holders that it waits on. */
  waits: z.record(z.string(), z.array(z.int())),
  /** Those that an operator set. They are here so that no apply starts on an older view of them. */
  freezes: z.array(Freeze),
  /** Set once the applies from before it recorded lineages have been entered. */
  knowsEarlierApplies: z.literal(true).optional(),
});
export type RepositoryRecord = z.infer<typeof RepositoryRecord>;

export interface HeldState {
  state: string;
  hold: Hold;
}

export function emptyRepoRecord(now: number): RepositoryRecord {
  return { v: 1, since: now, states: {}, waits: {}, freezes: [] };
}

/** Counting starts from `since`, so that no plan made under a lost repository record is valid under its successor. */
export function stateEntry(repoRecord: RepositoryRecord, state: string): StateEntry {
  return (
    repoRecord.states[state] ?? {
      generation: repoRecord.since,
      starts: repoRecord.since,
      hold: null,
      unlockedFrom: null,
    }
  );
}

export function allHolds(repoRecord: RepositoryRecord): HeldState[] {
  return Object.entries(repoRecord.states).flatMap(([state, { hold }]) => (hold === null ? [] : [{ state, hold }]));
}

export function holdsOf(repoRecord: RepositoryRecord, pull: number): HeldState[] {
  return allHolds(repoRecord).filter(({ hold }) => hold.pull === pull);
}

/** Finds the hold on a stack: on its state under any name, or on its name with any state. It passes over `ownPull`'s. */
export function holdFinder(
  repoRecord: RepositoryRecord,
  ownPull?: number,
): (stack: { state: string; id: string }) => Hold | undefined {
  const holds = allHolds(repoRecord).filter(({ hold }) => hold.pull !== ownPull);
  const byState = new Map(holds.map(({ state, hold }) => [state, hold]));
  const byId = new Map(holds.map(({ hold }) => [hold.stackId, hold]));
  return ({ state, id }) => byState.get(state) ?? byId.get(id);
}

/** Whether `from` waits on `to`, directly or through other holders. */
export function waitsOn(repoRecord: RepositoryRecord, from: number, to: number): boolean {
  const reached = new Set(repoRecord.waits[from]);
  for (const pull of reached) for (const next of repoRecord.waits[pull] ?? []) reached.add(next);
  return reached.has(to);
}
