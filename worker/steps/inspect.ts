import type { StateFacts } from "../../src/domain/states/lineage.ts";
import type { Plan } from "../drivers/driver.ts";
import { factsInPlan, pulledFacts, STATE_UNREAD } from "../drivers/state/state-facts.ts";
import type { Ending } from "../runs/run.ts";
import type { DriverContext } from "./context.ts";
import { give, type Step } from "./step.ts";

/** Finds which state a stack's backend has. It plans nothing, so it also works where a destroy could not be planned. */
export const inspectState: Step<DriverContext, { ending: Ending }> = async ({ run: { log }, driver, fetching }) => {
  const reached = await driver.read(fetching);
  if (!reached.ok) return reached;
  const state = await pulledFacts(driver);
  if (state === undefined) return STATE_UNREAD;
  log.write(`State: lineage ${state.lineage || "none"}, serial ${state.serial}, ${state.size} resources and outputs`);
  return give({ ending: { outcome: { kind: "inspected", state } } });
};

/** Finds which state a plan was made from. Null for a unit that Terragrunt skipped. */
export const identifyPlannedState: Step<DriverContext & { plan: Plan }, { state: StateFacts | null }> = async ({
  directory,
  driver,
  plan,
}) => {
  if (plan.skipped !== undefined) return give({ state: null });
  const state = (await factsInPlan(directory.paths.shownPlan)) ?? (await pulledFacts(driver));
  return state === undefined ? STATE_UNREAD : give({ state });
};
