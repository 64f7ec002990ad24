import type { Outcome } from "../../src/core/outcome.ts";
import type { Stack } from "../../src/core/stack.ts";
import { outcomeOf } from "../drivers/driver.ts";
import type { RunDirectory } from "../workspace/run-directory.ts";
import { fetchingFor } from "./fetching.ts";
import { checkOut, type Facilities, openDriver, type Run, sealingFor } from "./run.ts";
import { sealReading } from "./sealed-outputs.ts";

export async function read(stack: Stack, directory: RunDirectory, run: Run, facilities: Facilities): Promise<Outcome> {
  const checkout = await checkOut(stack, directory, run, facilities);
  if (!checkout.ok) return outcomeOf(checkout);
  const opened = await openDriver({ stack, phase: "plan", given: {} }, directory, run, facilities);
  if (!opened.ok) return outcomeOf(opened);
  const live = await opened.value.driver.read(fetchingFor(stack, directory, run, facilities), run.interruption.signal);
  if (!live.ok) return outcomeOf(live);
  run.log.write(`Outputs: ${Object.keys(live.value).join(", ") || "none"}`);
  return sealReading(live.value, stack.links, sealingFor(run, facilities));
}
