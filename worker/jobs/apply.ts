import type { Job } from "../../src/protocol/runs/messages.ts";
import type { Bundle } from "../bundle/bundle.ts";
import { apply } from "../steps/apply.ts";
import { askToStart } from "../steps/ask-to-start.ts";
import { checkOutForApply } from "../steps/checkout.ts";
import type { WorkerContext, WorkerStop } from "../steps/context.ts";
import { assumeApplyIdentity, assumePlanIdentity } from "../steps/identity.ts";
import { openDriver } from "../steps/open-driver.ts";
import { unsealInputs } from "../steps/outputs.ts";
import { addPackage } from "../steps/package.ts";
import { prepareApply } from "../steps/prepare-apply.ts";
import { prepareStateRescue } from "../steps/prepare-state-rescue.ts";
import { matchPlannedLayout, restoreBundle, withStoredBundle } from "../steps/restore-bundle.ts";
import { resolveApplySecrets } from "../steps/secrets.ts";
import { steps } from "../steps/step.ts";
import { takePlannedPath } from "../steps/take-path.ts";
import { findPlannedTools } from "../steps/tools.ts";
import { openTrustedFiles } from "../steps/trusted-files.ts";

const RESTORE = steps<WorkerContext & { bundle: Bundle }, WorkerStop>()
  .add(takePlannedPath)
  .add(matchPlannedLayout)
  .add(checkOutForApply)
  .add(addPackage)
  .add(restoreBundle);

/**
 * Whatever can fail without touching the state goes before `askToStart`. No step after it may throw, or stop without an apply's
 * outcome, since the server must hear how a started apply ended.
 */
export const APPLY = steps<WorkerContext & Extract<Job, { kind: "apply" }>, WorkerStop>()
  .add(withStoredBundle(RESTORE.run))
  .add(unsealInputs)
  .add(openTrustedFiles)
  .add(findPlannedTools)
  .add(resolveApplySecrets)
  .add(assumePlanIdentity)
  .add(openDriver)
  .add(prepareApply)
  .add(prepareStateRescue)
  .add(askToStart)
  .add(assumeApplyIdentity)
  .add(apply);
