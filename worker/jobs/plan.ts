import type { Job } from "../../src/protocol/runs/messages.ts";
import { keepBaseline } from "../steps/baseline.ts";
import { completeCheckout } from "../steps/checkout.ts";
import type { WorkerContext, WorkerStop } from "../steps/context.ts";
import { hideInAddresses, hidingInErrors } from "../steps/hide-sensitive.ts";
import { init } from "../steps/init.ts";
import { identifyPlannedState } from "../steps/inspect.ts";
import { nameChangedFiles } from "../steps/name-files.ts";
import { sealPlannedOutputs, unsealInputs } from "../steps/outputs.ts";
import { plan } from "../steps/plan.ts";
import { evaluatePolicies } from "../steps/policy.ts";
import { reportPlan } from "../steps/report-plan.ts";
import { checkApplySecrets } from "../steps/secrets.ts";
import { show } from "../steps/show.ts";
import { steps } from "../steps/step.ts";
import { storeBundle } from "../steps/store-bundle.ts";
import { OPEN_STACK } from "./open-stack.ts";

export const PLAN = steps<WorkerContext & Extract<Job, { kind: "plan" }>, WorkerStop>()
  .add(unsealInputs)
  .add(keepBaseline)
  .add(OPEN_STACK.run)
  .add(init)
  .add(completeCheckout)
  .add(hidingInErrors(plan))
  .add(show)
  .add(hideInAddresses)
  .add(identifyPlannedState)
  .add(sealPlannedOutputs)
  .add(evaluatePolicies)
  .add(checkApplySecrets)
  .add(storeBundle)
  .add(nameChangedFiles)
  .add(reportPlan);
