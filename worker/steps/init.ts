import { explainFailure } from "../drivers/binary-choice/right-binary.ts";
import type { DriverContext } from "./context.ts";
import { NEXT, type Step } from "./step.ts";

/** Fetches modules and providers, and sets up the backend. */
export const init: Step<DriverContext, object> = async ({ driver, fetching }) => {
  const initialised = await driver.init(fetching);
  return initialised.ok ? NEXT : explainFailure(driver.commands, initialised);
};
