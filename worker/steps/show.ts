import type { Baseline } from "../bundle/baseline.ts";
import { checkBinary, explainFailure } from "../drivers/binary-choice/right-binary.ts";
import type { Driver, Plan, PlanFile } from "../drivers/driver.ts";
import { ephemeralVariables, noteEphemeral } from "../drivers/plan/ephemeral.ts";
import { PlanJson } from "../drivers/plan/plan-json.ts";
import { hasChanges, summarisePlan } from "../drivers/plan/summary.ts";
import { openPlanFile, showPlan } from "../drivers/plan-file/read-plan-file.ts";
import { checkCode } from "../drivers/planned-code/check-code.ts";
import type { CodeLayout } from "../drivers/planned-code/code-layout.ts";
import type { Comparison } from "../drivers/planned-code/compare-modules.ts";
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

/** What was found of the plan file whose changes are shown. Null for a unit that Terragrunt skipped. */
export type CheckedCode = { checked: (Comparison & { layout: CodeLayout; sha256: string }) | null };

/** Reads the plan file, and refuses a plan of other code than was checked out, or by the wrong binary. */
export const show: Step<
  Context & { driver: Driver; planFile: PlanFile; baseline: Baseline },
  { plan: Plan } & CheckedCode
> = async (state) => {
  const { directory, run, services, driver, planFile, baseline } = state;
  const { commands } = driver;
  if ("skipped" in planFile) return give({ plan: skippedPlan(planFile.skipped, state), checked: null });
  const { layout } = planFile;
  const saved = await openPlanFile(commands);
  if (!saved.ok) return explainFailure(commands, saved);
  const compared = await checkCode(saved.value, { commands, baseline, layout });
  if (!compared.ok) return explainFailure(commands, compared);
  const shown = await showPlan(commands, saved.value, layout.lock, baseline);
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
  const checked = { ...compared.value, layout, sha256: saved.value.sha256 };
  return (await checkBinary(commands, plan)) ?? give({ plan, checked });
};
