import type { Problem } from "../../../src/domain/text/problem.ts";
import { code } from "../../../src/domain/text/text.ts";
import { supports } from "../../engines/binary.ts";
import { type ApplyOutcome, applyOutcome } from "../commands/apply-outcome.ts";
import { type Attempt, type PreparedApply, unusablePlan } from "../driver.ts";
import { notedEphemeral } from "../plan/ephemeral.ts";
import { summarisePlan } from "../plan/summary.ts";
import { showStoredPlan } from "../plan-file/read-plan-file.ts";
import { changedSince } from "./dependencies/mocks.ts";
import { checkExclusion } from "./exclusion/exclusion.ts";
import { downloadsIn, exitOf, isLocal, originsOf } from "./failures.ts";
import type { Launched } from "./launcher.ts";
import { notedPlan } from "./note.ts";
import type { Task } from "./supervisor/protocol.ts";
import type { UnitRun } from "./unit-run.ts";

const OTHER_SOURCE = "The unit's `source` is no longer the one that was planned.";

/** The plan used none of their outputs, or they would have counted as changed. */
function neverApplied(dependencies: readonly string[]): Problem {
  return {
    summary: `Terragrunt does not apply the unit while ${dependencies.map(code).join(", ")} has no outputs.`,
    remedy: "Apply that first. For a dependency that only orders, use a `dependencies` block or `skip_outputs`.",
  };
}

function nowExcluded(clause: string): Problem {
  return {
    summary: `Terragrunt skips the unit, since ${clause}.`,
    remedy:
      "Nothing was applied. Give its plan the same variables as its apply, or change what skips it, then comment `/plan`.",
  };
}

export async function prepareUnit(unitRun: UnitRun, shownPlan: string | undefined): Promise<Attempt<PreparedApply>> {
  const { commands, launcher, site } = unitRun;
  const note = await notedPlan(site.paths);
  if (note === undefined) return unusablePlan("The stored plan is not one of a Terragrunt unit.");
  if (note.redirected) launcher.downloadIntoCheckout();
  if (note.actions.length > 0) {
    const excluded = await checkExclusion(unitRun, note.actions);
    if (!excluded.ok) return excluded;
    if ("skipped" in excluded.value) return { ok: false, problems: [nowExcluded(excluded.value.skipped)] };
  }
  const launched = await launcher.run({ args: ["run", "--", "init"], init: ["-get=false", "-lockfile=readonly"] });
  const { report } = launched;
  if (report === undefined) return unitRun.explain(launched);

  const succeeded = report.code === 0 && report.init?.code === 0;
  // After a failure, a dependency that was not read has not thereby changed.
  const changed = changedSince(note.used, report.dependencyOutputs, site.keys).filter(
    (directory) => succeeded || directory in report.dependencyOutputs,
  );
  if (changed.length > 0) {
    const names = changed.map((directory) => code(launcher.pathOf(directory))).join(", ");
    return unusablePlan(`The outputs that the plan took from ${names} have changed since.`);
  }
  if (!succeeded || report.init === null) {
    const refusal = unitRun.explain(launched);
    return refusal.lacking === undefined ? refusal : { ok: false, problems: [neverApplied(refusal.lacking)] };
  }
  if (
    report.init.directory !== note.directory ||
    !downloadsIn(report.messages, unitRun.unit, site.paths).every(isLocal)
  )
    return unusablePlan(OTHER_SOURCE);
  unitRun.enter({ ...report.init, environment: { ...report.init.environment, ...note.inputs } });
  const unfit = await commands.checkState();
  if (unfit) return unfit;

  commands.useWorkspace();
  commands.unitVariables = note.variables.flags;
  const shown = await showStoredPlan(commands, shownPlan);
  if (!shown.ok) return shown;
  const task: Task = {
    command: "apply",
    flags: commands.applyFlags,
    directory: note.directory,
    variables: supports(commands.version, "ephemeralVariables") ? note.variables : { ...note.variables, flags: [] },
    ephemeral: await notedEphemeral(site.paths),
    inputs: { ...note.inputs, ...commands.applyVariables(shown.value) },
  };
  const contents = summarisePlan(shown.value, site.keys, site.redactor);
  // The apply is given the outputs that were just checked, and reads nothing newer.
  const launch = { args: ["run", "--", "apply", site.paths.plan], task, dependencyOutputs: report.dependencyOutputs };
  const apply: PreparedApply["apply"] = async (signal) =>
    outcomeOf(await launcher.run(launch, signal), unitRun, task.directory);
  return { ok: true, value: { contents, json: shown.value.json, workingPath: launcher.pathOf(task.directory), apply } };
}

/** The binary's own exit decides. Terragrunt's can only turn a success into a failure. */
function outcomeOf(launched: Launched, unitRun: UnitRun, directory: string): ApplyOutcome {
  const { session } = unitRun.commands;
  const { result, report } = launched;
  if (report === undefined) {
    return applyOutcome({ ...result, exit: result.exit.kind === "exited" ? { kind: "killed" } : result.exit }, session);
  }
  if (report.call === null) {
    const summary =
      report.refused === null ? "Terragrunt did not run the apply, so the plan changed nothing." : OTHER_SOURCE;
    const remedy = "Check the unit's `exclude` block and its hooks, then comment `/plan`.";
    const causes =
      report.code === 0 || report.code === null || report.refused !== null ? [] : unitRun.explain(launched).problems;
    return { kind: "apply-failed", problems: [{ summary, remedy }, ...causes] };
  }
  // For a look at the state afterwards, in the workspace that the apply had.
  unitRun.enter(report.call);
  unitRun.commands.useWorkspace();
  const origins = originsOf(directory, report, unitRun.unit, unitRun.site.paths);
  const outcome = applyOutcome({ ...result, exit: exitOf(report.call), origins }, session);
  if (outcome.kind !== "applied" || report.code === 0) return outcome;
  const summary = "The plan was applied, but a hook after it failed or was interrupted.";
  return { kind: "apply-failed", problems: [{ summary, remedy: "See the run log, then comment `/plan`." }] };
}
