import type { Baseline } from "../bundle/baseline.ts";
import { explainFailure } from "../drivers/binary-choice/right-binary.ts";
import type { PlanFile } from "../drivers/driver.ts";
import type { DriverContext } from "./context.ts";
import { give, type Step } from "./step.ts";

/** Writes the plan file. A removed stack is planned as a destroy. */
export const plan: Step<DriverContext & { baseline: Baseline }, { planFile: PlanFile }> = async ({
  stack,
  driver,
  fetching,
  baseline,
}) => {
  const planned = await driver.plan(stack.removed, fetching, baseline);
  return planned.ok ? give({ planFile: planned.value }) : explainFailure(driver.commands, planned);
};
