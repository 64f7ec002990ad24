import type { Outcome } from "../../src/core/outcome.ts";
import type { Stack } from "../../src/core/stack.ts";
import { type Attempt, outcomeOf } from "../drivers/driver.ts";
import type { LiveOutputs } from "../drivers/outputs.ts";
import { asRun, outputsOrWorkspaces } from "../drivers/workspace-list.ts";
import type { RunDirectory } from "../workspace/run-directory.ts";
import { checkOut } from "./checkout.ts";
import { fetchingFor } from "./fetching.ts";
import { openDriver } from "./open-driver.ts";
import { type Facilities, type Run, sealingFor } from "./run.ts";
import { sealReading } from "./sealed-outputs.ts";

export async function readOutputs(
  stack: Stack,
  directory: RunDirectory,
  run: Run,
  facilities: Facilities,
): Promise<Attempt<LiveOutputs>> {
  const checkout = await checkOut({ stack, phase: "plan" }, directory, run, facilities);
  if (!checkout.ok) return checkout;
  const opened = await openDriver({ stack, phase: "plan", given: {} }, directory, run, facilities);
  if (!opened.ok) return opened;
  const fetching = fetchingFor(stack, directory, run, facilities);
  const live = await outputsOrWorkspaces(stack.links, opened.value.driver, fetching, run.interruption.signal);
  if (live.ok) run.log.write(`Outputs: ${Object.keys(live.value).join(", ") || "none"}`);
  return live;
}

export async function read(stack: Stack, directory: RunDirectory, run: Run, facilities: Facilities): Promise<Outcome> {
  const live = await readOutputs(asRun(stack), directory, run, facilities);
  if (!live.ok) return outcomeOf(live);
  return sealReading(live.value, stack.links, sealingFor(run, facilities));
}
