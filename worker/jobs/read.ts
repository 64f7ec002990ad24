import type { Job } from "../../src/protocol/runs/messages.ts";
import { type Attempt, outcomeOf } from "../drivers/driver.ts";
import type { LiveOutputs } from "../drivers/state/outputs.ts";
import { outputsOrWorkspaces } from "../drivers/state/workspace-list.ts";
import type { RunDirectory } from "../run-directory/run-directory.ts";
import type { Ending } from "./apply.ts";
import { checkOut } from "../steps/checkout.ts";
import { fetchingFor } from "../steps/private-modules.ts";
import { openDriver } from "../steps/open-driver.ts";
import { type Facilities, type Run, sealingFor } from "../runs/run.ts";
import { sealReading } from "../runs/sealed-outputs.ts";

export type Reading = Pick<Extract<Job, { kind: "read" }>, "stack" | "lastApply">;

export async function readOutputs(
  { stack, lastApply }: Reading,
  directory: RunDirectory,
  run: Run,
  facilities: Facilities,
): Promise<Attempt<LiveOutputs>> {
  const checkout = await checkOut({ stack, phase: "plan" }, directory, run, facilities);
  if (!checkout.ok) return checkout;
  const opened = await openDriver({ stack, phase: "plan", given: {}, lastApply }, directory, run, facilities);
  if (!opened.ok) return opened;
  const fetching = fetchingFor(stack, directory, run, facilities);
  const live = await outputsOrWorkspaces(stack.links, opened.value.driver, fetching, run.interruption.signal);
  if (live.ok) run.log.write(`Outputs: ${Object.keys(live.value).join(", ") || "none"}`);
  return live;
}

export async function read(
  { stack, lastApply }: Reading,
  directory: RunDirectory,
  run: Run,
  facilities: Facilities,
): Promise<Ending> {
  const live = await readOutputs({ stack, lastApply }, directory, run, facilities);
  if (!live.ok) return { outcome: outcomeOf(live), replanWith: live.replanWith };
  return { outcome: sealReading(live.value, stack.links, sealingFor(run, facilities)) };
}
