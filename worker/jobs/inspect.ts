import { outcomeOf } from "../drivers/driver.ts";
import { pulledFacts, STATE_UNREAD } from "../drivers/state/state-facts.ts";
import type { RunDirectory } from "../run-directory/run-directory.ts";
import type { Ending } from "./apply.ts";
import { checkOut } from "../steps/checkout.ts";
import { fetchingFor } from "../steps/private-modules.ts";
import { openDriver } from "../steps/open-driver.ts";
import type { Reading } from "./read.ts";
import type { Facilities, Run } from "../runs/run.ts";

/** Finds which state a stack's backend has. It plans nothing, so it also works where a destroy could not be planned. */
export async function inspectState(
  { stack, lastApply }: Reading,
  directory: RunDirectory,
  run: Run,
  facilities: Facilities,
): Promise<Ending> {
  const { signal } = run.interruption;
  const checkout = await checkOut({ stack, phase: "plan" }, directory, run, facilities);
  if (!checkout.ok) return { outcome: outcomeOf(checkout) };
  const opened = await openDriver({ stack, phase: "plan", given: {}, lastApply }, directory, run, facilities);
  if (!opened.ok) return { outcome: outcomeOf(opened) };
  const { driver } = opened.value;
  const reached = await driver.read(fetchingFor(stack, directory, run, facilities), signal);
  if (!reached.ok) return { outcome: outcomeOf(reached), replanWith: reached.replanWith };
  const state = await pulledFacts(driver, signal);
  if (state === undefined) return { outcome: { kind: "failed", problems: [STATE_UNREAD] } };
  run.log.write(
    `State: lineage ${state.lineage || "none"}, serial ${state.serial}, ${state.size} resources and outputs`,
  );
  return { outcome: { kind: "inspected", state } };
}
