import { explainFailure } from "../drivers/binary-choice/right-binary.ts";
import type { Driver, Fetching } from "../drivers/driver.ts";
import type { Context } from "./context.ts";
import { NEXT, type Step } from "./step.ts";

/** Fetches modules and providers, and sets up the backend. */
export const init: Step<Context & { driver: Driver; fetching: Fetching }, object> = async ({
  run,
  driver,
  fetching,
}) => {
  const initialised = await driver.init(fetching, run.signal);
  return initialised.ok ? NEXT : explainFailure(driver.commands, initialised, run.signal);
};
