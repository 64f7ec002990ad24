import type { Refusal } from "../drivers/driver.ts";

export type StepResult<Gives, Stop = Refusal> = { ok: true; value: Gives } | Stop;

/**
 * One part of a run. It names in `Needs` the fields that it reads, and either gives new fields to the steps after it or
 * stops the run. It throws only for a fault, after which the server has the whole run tried again.
 */
export type Step<Needs, Gives, Stop = Refusal> = (state: Needs) => Promise<StepResult<Gives, Stop>>;

export function give<Gives extends object>(value: Gives): { ok: true; value: Gives } {
  return { ok: true, value };
}

/** The result of a step that has nothing to give. */
export const NEXT = give({});

/** Steps in order. `State` is what the run started with, and all that its steps have given so far. */
export interface StepList<Start, State, Stop> {
  /** Runs the steps until one stops. It is a step itself, so one list can be part of another. */
  run: Step<Start, State, Stop>;
  /** A longer list. It does not compile if the step needs a field that no earlier one gives. */
  add: <Gives>(step: Step<State, Gives, Stop>) => StepList<Start, State & Gives, Stop>;
}

function listOf<Start, State, Stop extends { ok: false }>(run: Step<Start, State, Stop>): StepList<Start, State, Stop> {
  return {
    run,
    add: (step) =>
      listOf(async (start: Start) => {
        const before = await run(start);
        if (!before.ok) return before;
        const result = await step(before.value);
        return result.ok ? { ok: true, value: { ...before.value, ...result.value } } : result;
      }),
  };
}

/** The empty list, for a run that starts with these fields. */
export function steps<Start, Stop extends { ok: false } = Refusal>(): StepList<Start, Start, Stop> {
  return listOf<Start, Start, Stop>(async (start) => ({ ok: true, value: start }));
}
