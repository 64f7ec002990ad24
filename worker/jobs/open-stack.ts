import type { LastApply } from "../../src/domain/states/lineage.ts";
import { checkOut } from "../steps/checkout.ts";
import type { WorkerContext, WorkerStop } from "../steps/context.ts";
import { assumePlanIdentity } from "../steps/identity.ts";
import { type Inputs, openDriver } from "../steps/open-driver.ts";
import { addPackage } from "../steps/package.ts";
import { allowPrivateModules } from "../steps/private-modules.ts";
import { resolvePlanSecrets } from "../steps/secrets.ts";
import { give, steps } from "../steps/step.ts";
import { takePath } from "../steps/take-path.ts";
import { findTools } from "../steps/tools.ts";
import { openTrustedFiles } from "../steps/trusted-files.ts";

export type StackContext = WorkerContext & { lastApply?: LastApply | undefined };

/** How every run but an apply begins: it gets the stack's code, programs and plan credentials, in a sandbox. */
export const OPEN_STACK = steps<StackContext & Inputs, WorkerStop>()
  .add(takePath)
  .add(checkOut)
  .add(addPackage)
  .add(openTrustedFiles)
  .add(findTools)
  .add(resolvePlanSecrets)
  .add(assumePlanIdentity)
  .add(openDriver)
  .add(allowPrivateModules);

/** Reading a state needs no upstream's outputs. */
export const OPEN_FOR_READING = steps<StackContext, WorkerStop>()
  .add(async () => give({ inputs: {} }))
  .add(OPEN_STACK.run);
