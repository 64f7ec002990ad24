import type { Outcome } from "../../src/core/outcome.ts";
import type { Stack } from "../../src/core/stack.ts";
import { outcomeOf } from "../drivers/driver.ts";
import { pulledFacts, STATE_UNREAD } from "../drivers/state-facts.ts";
import type { RunDirectory } from "../workspace/run-directory.ts";
import { checkOut } from "./checkout.ts";
import { fetchingFor } from "./fetching.ts";
import { openDriver } from "./open-driver.ts";
import type { Facilities, Run } from "./run.ts";

/** Finds which state a stack's backend has. It plans nothing, so it also works where a destroy could not be planned. */
export async function inspectState(
  stack: Stack,
  directory: RunDirectory,
  run: Run,
  facilities: Facilities,
): Promise<Outcome> {
  const { signal } = run.interruption;
  const checkout = await checkOut({ stack, phase: "plan" }, directory, run, facilities);
  if (!checkout.ok) return outcomeOf(checkout);
  const opened = await openDriver({ stack, phase: "plan", given: {} }, directory, run, facilities);
  if (!opened.ok) return outcomeOf(opened);
  const { driver } = opened.value;
  const reached = await driver.read(fetchingFor(stack, directory, run, facilities), signal);
  if (!reached.ok) return outcomeOf(reached);
  const state = await pulledFacts(driver, signal);
  if (state === undefined) return { kind: "failed", problems: [STATE_UNREAD] };
  run.log.write(
    `State: lineage ${state.lineage || "none"}, serial ${state.serial}, ${state.size} resources and outputs`,
  );
  return { kind: "inspected", state };
}
