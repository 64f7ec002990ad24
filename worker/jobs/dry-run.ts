import type { Given } from "../../src/protocol/runs/messages.ts";
import type { Fetching } from "../drivers/driver.ts";
import { keepBaseline } from "../steps/baseline.ts";
import type { Context } from "../steps/context.ts";
import { copyWorkingTree, type WorkingTree } from "../steps/copy-working-tree.ts";
import { init } from "../steps/init.ts";
import { nameChangedFiles } from "../steps/name-files.ts";
import { openDriver } from "../steps/open-driver.ts";
import { readOutputs, sealLiveOutputs, sealPlannedOutputs, unsealInputs } from "../steps/outputs.ts";
import { addPackage } from "../steps/package.ts";
import { plan } from "../steps/plan.ts";
import { evaluatePolicies } from "../steps/policy.ts";
import { show } from "../steps/show.ts";
import { give, steps } from "../steps/step.ts";
import { findTools } from "../steps/tools.ts";

/* `planlock plan` on a laptop. It stores nothing. */

export type LaptopContext = Context & { given: Given; workingTree: WorkingTree };

/** The user's own environment gives the secrets and the way to private modules. */
const fetching: Fetching = (fetch) => fetch({});

const OPEN_COPY = steps<LaptopContext>()
  .add(unsealInputs)
  .add(keepBaseline)
  .add(copyWorkingTree)
  .add(addPackage)
  .add(findTools)
  .add(async () => give({ secrets: { environment: {}, variables: {}, values: [] }, fetching }))
  .add(openDriver);

export const DRY_PLAN = OPEN_COPY.add(init)
  .add(plan)
  .add(show)
  .add(nameChangedFiles)
  .add(sealPlannedOutputs)
  .add(evaluatePolicies);

export const DRY_READ = OPEN_COPY.add(readOutputs).add(sealLiveOutputs);
