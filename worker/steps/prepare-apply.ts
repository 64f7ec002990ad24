import { isDeepStrictEqual } from "node:util";
import type { Counts } from "../../src/domain/plans/changes.ts";
import { code } from "../../src/domain/text/text.ts";
import { type Driver, type PreparedApply, unusablePlan } from "../drivers/driver.ts";
import { faultName } from "../faults.ts";
import { workingPath } from "../packages/root.ts";
import type { Context } from "./context.ts";
import { give, type Step } from "./step.ts";

/** Runs `init` and `show` on the restored plan, and holds it to the binary and the counts that people approved. */
export const prepareApply: Step<
  Context & { driver: Driver; binaryVersion: string; counts: Counts; shownPlan: string | undefined },
  { prepared: PreparedApply }
> = async ({ stack, directory, run, services, driver, binaryVersion, counts, shownPlan }) => {
  if (driver.binaryVersion !== binaryVersion) {
    return unusablePlan(
      `The plan was made by ${code(binaryVersion)}, and this worker has ${code(driver.binaryVersion)}.`,
    );
  }
  const prepared = await driver.prepareApply(shownPlan);
  if (!prepared.ok) return prepared;
  const found = prepared.value.contents;
  if (found.unknownActions.length > 0) return unusablePlan("The stored plan holds an action that cannot be counted.");
  if (!isDeepStrictEqual(found.counts, counts)) {
    run.log.write(`Approved: ${JSON.stringify(counts)}\nIn the plan file: ${JSON.stringify(found.counts)}`);
    return unusablePlan("The stored plan does not have the counts that were approved.");
  }
  // A unit's plan cannot vouch for what it downloads, so later applies get their providers from this one.
  await services.providers?.addFrom(directory.paths, workingPath(stack)).catch((fault: unknown) => {
    run.log.write(`The providers could not be added to plugin_cache_dir: ${faultName(fault)}`);
  });
  return give({ prepared: prepared.value });
};
