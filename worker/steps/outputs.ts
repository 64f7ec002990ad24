import type { PlannedOutputs, StateOutputs } from "../../src/domain/layers/outputs.ts";
import type { Given } from "../../src/protocol/runs/messages.ts";
import type { Plan } from "../drivers/driver.ts";
import type { LiveOutputs } from "../drivers/state/outputs.ts";
import { outputsOrWorkspaces } from "../drivers/state/workspace-list.ts";
import { type Sealed, sealEffects, sealStateOutputs, unsealGiven } from "../runs/sealed-outputs.ts";
import type { Context, DriverContext } from "./context.ts";
import type { Inputs } from "./open-driver.ts";
import { give, type Step } from "./step.ts";

export type Live = { live: LiveOutputs };

/** Reads the outputs that the state has now, or the backend's workspaces for `targets_from: workspaces`. */
export const readOutputs: Step<DriverContext, Live> = async ({ stack, run, driver, fetching }) => {
  const live = await outputsOrWorkspaces(stack.links, driver, fetching);
  if (!live.ok) return live;
  run.log.write(`Outputs: ${Object.keys(live.value).join(", ") || "none"}`);
  return give({ live: live.value });
};

export const sealLiveOutputs: Step<Context & Live, { sealed: Sealed<StateOutputs> }> = async ({ stack, run, live }) => {
  const sealed = sealStateOutputs(live, stack.links, run.sealing);
  return sealed.ok ? give({ sealed: sealed.value }) : sealed;
};

export const sealPlannedOutputs: Step<Context & { plan: Plan }, { sealed: Sealed<PlannedOutputs> }> = async ({
  stack,
  run,
  plan,
}) => {
  const sealed = sealEffects(plan.outputs, stack.links, run.sealing);
  return sealed.ok ? give({ sealed: sealed.value }) : sealed;
};

/** Opens the upstream outputs that other runs sealed for this stack's `inputs`. */
export const unsealInputs: Step<Context & { given: Given }, Inputs> = async ({ run, given }) => {
  const inputs = unsealGiven(given, run.sealing);
  return inputs.ok ? give({ inputs: inputs.value }) : inputs;
};
