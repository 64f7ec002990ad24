import { isDeepStrictEqual } from "node:util";
import type { Counts } from "../../src/domain/plans/changes.ts";
import { code } from "../../src/domain/text/text.ts";
import { type Driver, type PreparedApply, unusablePlan } from "../drivers/driver.ts";
import type { Context } from "./context.ts";
import { give, type Step } from "./step.ts";

/** Runs `init` and `show` on the restored plan, and holds it to the binary and the counts that people approved. */
export const prepareApply: Step<
  Context & { driver: Driver; binaryVersion: string; counts: Counts },
  { prepared: PreparedApply }
> = async ({ run, driver, binaryVersion, counts }) => {
  if (driver.binaryVersion !== binaryVersion) {
    return unusablePlan(
      `The plan was made by ${code(binaryVersion)}, and this worker has ${code(driver.binaryVersion)}.`,
    );
  }
  const prepared = await driver.prepareApply();
  if (!prepared.ok) return prepared;
  const found = prepared.value.contents;
  if (found.unknownActions.length > 0) return unusablePlan("The stored plan holds an action that cannot be counted.");
  if (!isDeepStrictEqual(found.counts, counts)) {
    run.log.write(`Approved: ${JSON.stringify(counts)}\nIn the plan file: ${JSON.stringify(found.counts)}`);
    return unusablePlan("The stored plan does not have the counts that were approved.");
  }
  return give({ prepared: prepared.value });
};
