import { promisify } from "node:util";
import { gzip } from "node:zlib";
import type { PlannedOutputs } from "../../src/domain/layers/outputs.ts";
import type { PolicyResult } from "../../src/domain/rollouts/rollout.ts";
import type { StateFacts } from "../../src/domain/states/lineage.ts";
import { diffOf } from "../diff/plan-diff.ts";
import type { Driver, Plan } from "../drivers/driver.ts";
import type { Toolset } from "../engines/toolset.ts";
import { faultName } from "../faults.ts";
import type { Ending, Run } from "../runs/run.ts";
import type { Sealed } from "../runs/sealed-outputs.ts";
import { give, type Step } from "./step.ts";

interface Needs {
  run: Run;
  driver: Driver;
  tools: Toolset;
  plan: Plan;
  state: StateFacts | null;
  sealed: Sealed<PlannedOutputs>;
  policy: PolicyResult | null;
  bundleDigest: string | null;
}

/** A plan stands without its diff, and the console then says that there is none. */
async function compressedDiff(json: string, { redactor, log }: Run): Promise<Buffer | undefined> {
  try {
    return await promisify(gzip)(await diffOf(json, redactor));
  } catch (fault) {
    log.write(`No attribute diff could be made: ${faultName(fault)}`);
    return undefined;
  }
}

/** Puts together what the server may know of a plan, and its masked diff for the console. */
export const reportPlan: Step<Needs, { ending: Ending }> = async ({
  run,
  driver: { binaryVersion },
  tools: { engine, choice },
  plan: { changes, json, ...contents },
  state,
  sealed: { outputs, values },
  policy,
  bundleDigest,
}) => {
  const summary = {
    ...contents,
    ...(state && { state }),
    outputs,
    policy,
    binaryVersion,
    ...(engine && { engine }),
    ...(choice.downgrades.length > 0 && { downgrades: choice.downgrades }),
    bundleDigest,
  };
  const diff = contents.skipped === undefined ? await compressedDiff(json, run) : undefined;
  return give({ ending: { outcome: { kind: "planned", summary, changes, values }, diff } });
};
