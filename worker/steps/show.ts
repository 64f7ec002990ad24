import { checkBinary, explainFailure } from "../drivers/binary-choice/right-binary.ts";
import type { Driver, Plan, PlanFile } from "../drivers/driver.ts";
import { REWRITTEN } from "../drivers/plan/configuration-stamp.ts";
import { ephemeralVariables, noteEphemeral } from "../drivers/plan/ephemeral.ts";
import { PlanJson } from "../drivers/plan/plan-json.ts";
import { hasChanges, summarisePlan } from "../drivers/plan/summary.ts";
import { outputEffects } from "../drivers/state/outputs.ts";
import type { Context } from "./context.ts";
import { give, type Step } from "./step.ts";

const EMPTY_PLAN = { format_version: "1.2", planned_values: {} };

function skippedPlan(skipped: string, { run, services }: Context): Plan {
  run.log.write(`Skipped: ${skipped}`);
  const empty = PlanJson.parse(EMPTY_PLAN);
  const contents = summarisePlan(empty, services.keys, run.redactor);
  const json = JSON.stringify(EMPTY_PLAN);
  return { ...contents, hasChanges: false, outputs: outputEffects(empty), mocked: [], skipped, json };
}

/** Reads the plan file with `show -json`, and refuses a plan of rewritten code or by the wrong binary. */
export const show: Step<Context & { driver: Driver; planFile: PlanFile }, { plan: Plan }> = async (state) => {
  const { directory, run, services, driver, planFile } = state;
  const { commands } = driver;
  if ("skipped" in planFile) return give({ plan: skippedPlan(planFile.skipped, state) });
  const shown = await commands.show();
  if (await planFile.isRewritten()) return explainFailure(commands, REWRITTEN);
  if (!shown.ok) return explainFailure(commands, shown);
  const ephemeral = ephemeralVariables(shown.value, commands.version);
  noteEphemeral(directory.paths, ephemeral);
  planFile.noteForApply?.(ephemeral);
  const contents = summarisePlan(shown.value, services.keys, run.redactor);
  const plan = {
    ...contents,
    hasChanges: hasChanges(planFile.exitedWith2, contents, shown.value),
    outputs: outputEffects(shown.value),
    mocked: planFile.mocked,
    json: shown.value.json,
  };
  return (await checkBinary(commands, plan)) ?? give({ plan });
};
