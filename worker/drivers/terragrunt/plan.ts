import { resolve } from "node:path";
import { z } from "zod";
import type { Problem } from "../../../src/domain/text/problem.ts";
import type { Baseline } from "../../bundle/baseline.ts";
import { readLock } from "../../providers/lock-file.ts";
import { isWithin } from "../../run-directory/run-paths.ts";
import { type Attempt, type PlanFile, type Refusal, refuse } from "../driver.ts";
import { DETAILS_HINT } from "../errors/diagnostics.ts";
import { checkLock } from "../errors/lock-advice.ts";
import { dependenciesOf } from "./dependencies/dependencies.ts";
import { checkDependencyUse } from "./dependencies/mocks.ts";
import { actionsOf, checkExclusion, exclusionByOutputs } from "./exclusion/exclusion.ts";
import { type Exclusion, filtersOver, skip } from "./exclusion/filters.ts";
import { notePlan } from "./note.ts";
import { render } from "./render.ts";
import type { Report } from "./supervisor/protocol.ts";
import { mayHave, type UnitFiles, readUnitFiles } from "./unit-files.ts";
import { unitLayout } from "./unit-layout.ts";
import type { UnitRun } from "./unit-run.ts";
import { unsupportedVariables, unsupportedBlocks } from "./unsupported.ts";

/** Terragrunt then ends without a word. */
const NOT_RUN = skip("its `exclude` block has `no_run`, and Terragrunt ran nothing");

const UNRENDERED: Problem = {
  summary:
    "Terragrunt could not render the unit's `dependency` blocks, so Planlock cannot tell whether mocks were used.",
  remedy: `Check that \`terragrunt render --json\` works in the unit. ${DETAILS_HINT}`,
};

/** Enters the directory of Terragrunt's last call, also after a failure, so that the state can be looked at. */
async function enterAndCheck(unitRun: UnitRun, report: Report | undefined): Promise<Refusal | undefined> {
  const last = report?.call ?? report?.init;
  if (last) unitRun.enter(last);
  if (report?.init?.code !== 0) return undefined;
  const { before, after } = report.init.lock;
  const checked = (await unitRun.commands.checkState()) ?? checkLock(unitRun.site, before, after);
  return checked.ok ? undefined : checked;
}

/** Only a workspace gets an `init` run of its own, since many units allow their mocks to `plan` alone. */
async function selectWorkspace(unitRun: UnitRun, run: readonly string[]): Promise<Exclusion | undefined> {
  const launched = await unitRun.run({ args: [...run, "--", "init"], init: [] });
  const { report } = launched;
  if (report?.code === 0 && report.init === null) return NOT_RUN;
  const unfit = await enterAndCheck(unitRun, report);
  if (report?.code !== 0 || report.init?.code !== 0) return unitRun.explain(launched);
  return unfit ?? unitRun.commands.selectWorkspace();
}

async function supportedFiles(unitRun: UnitRun, printed: string): Promise<Attempt<UnitFiles>> {
  const { launcher, unit, site } = unitRun;
  const input = { tree: launcher.tree, unit, printed };
  const found = (await site.host.discovery?.run({ kind: "readUnitFiles", input }, site.signal, site.log)) ?? {
    ok: true,
    value: await readUnitFiles(input.tree, unit, printed),
  };
  if (!found.ok) return found;
  const problems = unsupportedBlocks(found.value, launcher.tree, site.settings);
  return problems.length > 0 ? refuse(...problems) : found;
}

const Downloading = z.object({ download_dir: z.string().nullish() });

/**
 * Whether the unit has Terragrunt copy its source out of the checkout, where it could not be kept with the plan and
 * other runs might share it. No plan depends on that place, since Terragrunt names the copy after the checkout's path.
 */
async function downloadsOutside(unitRun: UnitRun, files: UnitFiles): Promise<boolean> {
  const { launcher, site, unit } = unitRun;
  let chosen = site.settings.envValues?.TG_DOWNLOAD_DIR;
  if (!chosen && mayHave(files, "download_dir")) {
    chosen = (await render(Downloading, unitRun.configurationOf(unit), launcher))?.download_dir ?? undefined;
  }
  return !isWithin(launcher.tree, resolve(unit, chosen ?? ""));
}

/** Every run of Terragrunt that a plan takes. Any of them may fetch a source. */
export async function planUnit(unitRun: UnitRun, destroy: boolean, baseline: Baseline): Promise<Attempt<PlanFile>> {
  const { commands, launcher, site } = unitRun;
  const { tree } = launcher;
  const unsupported = unsupportedVariables(site.settings);
  if (unsupported.length > 0) return refuse(...unsupported);
  const filters = await filtersOver(unitRun, unitRun.identity);
  if (!filters.ok) return filters;
  const unprepared = await unitRun.prepareCheckout();
  if (unprepared) return unprepared;
  const actions = actionsOf(destroy);
  const excluded = await checkExclusion(unitRun, actions);
  if (!excluded.ok) return excluded;
  if ("skipped" in excluded.value) return { ok: true, value: excluded.value };
  const exclude = excluded.value.found?.exclude;
  // Only now, as checking the filters may generate the stack again.
  if (unitRun.identity.generatedBy !== null) {
    // Its includes and its source may have been generated beside it.
    const [stack] = /^.*?\/\.terragrunt-stack(?=\/)/s.exec(unitRun.unit) ?? [];
    await baseline.addDownloads(stack ?? unitRun.unit, Date.now());
  }

  const unitFiles = await supportedFiles(unitRun, excluded.value.printed);
  if (!unitFiles.ok) return unitFiles;
  const files = unitFiles.value.configurations.map(({ file }) => file);

  const redirected = await downloadsOutside(unitRun, unitFiles.value);
  if (redirected) {
    site.log.write("The unit's download directory lies outside the checkout, so Terragrunt is given one inside it");
    launcher.downloadIntoCheckout();
  }
  // A download directory that was committed would pass for the unit's `source`. The default one is gone already.
  const downloadsElsewhere = site.settings.envValues?.TG_DOWNLOAD_DIR || mayHave(unitFiles.value, "download_dir");
  const first = downloadsElsewhere ? ["run", "--source-update"] : ["run"];
  const committed = await readLock(tree, unitRun.unit);
  const hasWorkspace = commands.workspace !== null;
  const stopped = hasWorkspace && (await selectWorkspace(unitRun, first));
  if (stopped) return stopped;
  const launched = await unitRun.run({
    args: [
      ...(hasWorkspace ? ["run"] : first),
      "--",
      "plan",
      ...(destroy ? ["-destroy"] : []),
      `-out=${site.paths.plan}`,
    ],
    task: { command: "plan", flags: commands.planFlags(destroy) },
    init: hasWorkspace ? undefined : [],
  });
  const { report } = launched;
  const unfit = await enterAndCheck(unitRun, report);
  if (unfit) return unfit;
  if (report?.code !== 0 || report.refused !== null) return unitRun.explain(launched);
  const { call, dependencyOutputs, variables } = report;
  if (call === null) return report.init === null ? NOT_RUN : unitRun.explain(launched);
  if (call.code !== 0 && call.code !== 2) return unitRun.explain(launched);

  const mayExclude = mayHave(unitFiles.value, "exclude");
  const skipped = mayExclude && !exclude && (await exclusionByOutputs(unitRun, dependencyOutputs, actions));
  if (skipped) return skipped;
  const dependencies = await dependenciesOf(unitFiles.value, launcher, dependencyOutputs);
  if (dependencies === undefined) return refuse(UNRENDERED);
  const use = checkDependencyUse(dependencies, report, { files, tree, keys: site.keys });
  if (!use.ok) return use;
  const maySkip = mayExclude || exclude || site.settings.excludedBy?.length || filters.value.length > 0;
  const layout = await unitLayout(unitRun, baseline, { call, variables, committed, files: unitFiles.value });
  const { mocked, used } = use.value;
  commands.unitVariables = variables.flags;
  const noteForApply = (ephemeral: readonly string[]): void => {
    const isInput = (name: string): boolean => name.startsWith("TF_VAR_") && !ephemeral.includes(name.slice(7));
    const inputs = Object.fromEntries(Object.entries(call.environment).filter(([name]) => isInput(name)));
    const { directory } = call;
    notePlan(site.paths, { directory, variables, inputs, used, actions: maySkip ? actions : [], redirected });
  };
  return { ok: true, value: { exitedWith2: call.code === 2, mocked, layout, noteForApply } };
}
