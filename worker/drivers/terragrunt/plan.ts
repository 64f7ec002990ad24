import { join } from "node:path";
import type { Problem } from "../../../src/core/problem.ts";
import { LOCK_FILE } from "../../workspace/lock-file.ts";
import { resolveInside } from "../../workspace/untrusted.ts";
import { REWRITTEN, stampOfFiles } from "../configuration-stamp.ts";
import { DETAILS_HINT, unlocked } from "../diagnostics.ts";
import type { Attempt, Plan, PlanOptions, Refusal, Variables } from "../driver.ts";
import { ephemeralVariables, noteEphemeral } from "../ephemeral.ts";
import { outputEffects } from "../outputs.ts";
import { hasChanges, summarisePlan } from "../summary.ts";
import { dependenciesOf } from "./dependencies.ts";
import { judgeDependencies, type Used } from "./mocks.ts";
import { notePlan } from "./note.ts";
import type { Call, Report } from "./orders.ts";
import { type Survey, surveyUnit } from "./survey.ts";
import { unsupportedIn } from "./unsupported.ts";
import type { Workbench } from "./workbench.ts";

const EXCLUDED: Problem = {
  summary: "Terragrunt made no plan of the unit, as happens when its `exclude` block applies.",
  remedy: "Remove the `exclude`, or list the unit under `ignore` in planlock.yml on the default branch.",
};

const UNRENDERED: Problem = {
  summary:
    "Terragrunt could not render the unit's `dependency` blocks, so Planlock cannot tell whether mocks were used.",
  remedy: `Check that \`terragrunt render --json\` works in the unit. ${DETAILS_HINT}`,
};

interface Made {
  report: Report;
  call: Call;
  mocked: string[];
  used: Used[];
  isRewritten: () => Promise<boolean>;
}

function refusal(...problems: Problem[]): Refusal {
  return { ok: false, problems };
}

async function checkInit({ site, commands, launcher }: Workbench, { init }: Report): Promise<Problem[]> {
  if (init?.code !== 0) return [];
  const problems = await commands.checkState();
  if (problems.length > 0 || init.locked || !site.settings.requireLockFile) return problems;
  // `init` writes a lock file exactly when the unit needs providers.
  const written = resolveInside(launcher.tree, join(init.directory, LOCK_FILE), "file");
  return written === undefined ? [] : [unlocked(site.stackPath)];
}

/** Only a workspace gets an `init` run of its own, since many units allow their mocks to `plan` alone. */
async function selectWorkspace(bench: Workbench, access: Variables, signal: AbortSignal): Promise<Refusal | undefined> {
  const launched = await bench.run({ args: ["run", "--", "init"], init: [], access }, signal);
  const { report } = launched;
  if (report?.code === 0 && report.init === null) return refusal(EXCLUDED);
  if (report?.code !== 0 || report.init?.code !== 0) return bench.explain(launched);
  bench.enter(report.init, access);
  const unfit = await checkInit(bench, report);
  const problems = unfit.length > 0 ? unfit : await bench.commands.selectWorkspace(signal);
  return problems.length > 0 ? refusal(...problems) : undefined;
}

async function survey(bench: Workbench, access: Variables, signal: AbortSignal): Promise<Attempt<Survey>> {
  const args = ["find", "--json", "--include", "--reading", "--filter=."];
  const launched = await bench.launcher.run({ args, access, readings: {} }, signal);
  if (launched.report === undefined) return bench.explain(launched);
  const found = await surveyUnit(bench.launcher.tree, bench.unit, launched.report.printed);
  const problems = unsupportedIn(found, bench.launcher.tree, bench.site.settings);
  return problems.length > 0 ? refusal(...problems) : { ok: true, value: found };
}

/** Every run of Terragrunt that a plan takes. Any of them may fetch a source. */
async function make(
  bench: Workbench,
  { destroy, keys }: PlanOptions,
  access: Variables,
  signal: AbortSignal,
): Promise<Attempt<Made>> {
  const { commands, launcher, site } = bench;
  const { tree } = launcher;
  const laidOut = await bench.layOut(access, signal);
  if (!laidOut.ok) return laidOut;
  const surveyed = await survey(bench, access, signal);
  if (!surveyed.ok) return surveyed;
  const files = surveyed.value.configurations.map(({ file }) => file);
  const stamp = (): Promise<string> =>
    stampOfFiles(tree, [...files, ...site.settings.varFiles.map((file) => join(tree, file))]);
  const reviewed = await stamp();

  const unready = commands.workspace === null ? undefined : await selectWorkspace(bench, access, signal);
  if (unready !== undefined) return unready;
  const launched = await bench.run(
    {
      args: ["run", "--", "plan", ...(destroy ? ["-destroy"] : []), `-out=${site.paths.plan}`],
      task: { command: "plan", flags: commands.planFlags(destroy) },
      init: commands.workspace === null ? [] : undefined,
      access,
    },
    signal,
  );
  const { report } = launched;
  const problems = report === undefined ? [] : await checkInit(bench, report);
  if (problems.length > 0) return refusal(...problems);
  if (report?.code !== 0 || report.refused !== null) return bench.explain(launched);
  const { call } = report;
  if (call === null) return report.init === null ? refusal(EXCLUDED) : bench.explain(launched);
  if (call.code !== 0 && call.code !== 2) return bench.explain(launched);

  const { readings } = report;
  const dependencies = await dependenciesOf(surveyed.value, { launcher, paths: site.paths, readings, access, signal });
  if (dependencies === undefined) return refusal(UNRENDERED);
  const judged = judgeDependencies(dependencies, report, { files, tree, keys });
  if (!judged.ok) return judged;
  return { ok: true, value: { report, call, ...judged.value, isRewritten: async () => (await stamp()) !== reviewed } };
}

export async function planUnit(bench: Workbench, options: PlanOptions, signal: AbortSignal): Promise<Attempt<Plan>> {
  const { commands, site } = bench;
  const made = await options.fetching((access) => make(bench, options, access, signal));
  if (!made.ok) return made;
  const { report, call, mocked, used, isRewritten } = made.value;
  bench.enter(call);
  const shown = await commands.show(signal);
  if (await isRewritten()) return refusal(REWRITTEN);
  if (!shown.ok) return shown;
  const ephemeral = ephemeralVariables(shown.value, commands.version);
  await noteEphemeral(site.paths, ephemeral);
  const inputs = Object.entries(call.environment).filter(
    ([name]) => name.startsWith("TF_VAR_") && !ephemeral.includes(name.slice(7)),
  );
  await notePlan(site.paths, {
    directory: call.directory,
    variables: report.variables,
    inputs: Object.fromEntries(inputs),
    used,
  });
  const contents = summarisePlan(shown.value, options.keys, site.redactor);
  return {
    ok: true,
    value: {
      ...contents,
      hasChanges: hasChanges(call.code === 2, contents),
      outputs: outputEffects(shown.value),
      mocked,
      json: shown.value.json,
    },
  };
}
