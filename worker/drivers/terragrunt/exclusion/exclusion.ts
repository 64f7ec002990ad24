import { join, resolve } from "node:path";
import { z } from "zod";
import { AUTOINCLUDE_FILE } from "../../../../src/discovery/terragrunt/file-names.ts";
import { refusal } from "../../../../src/domain/text/problem.ts";
import { code } from "../../../../src/domain/text/text.ts";
import { readInside } from "../../../run-directory/untrusted.ts";
import type { Attempt, Refusal } from "../../driver.ts";
import { DETAILS_HINT } from "../../errors/diagnostics.ts";
import type { Variables } from "../../site.ts";
import { Exclude, FIND, type Found, foundIn } from "../find-output.ts";
import { render } from "../render.ts";
import { MAX_FILE_BYTES } from "../unit-files.ts";
import type { UnitRun } from "../unit-run.ts";
import { type Exclusion, exclusionByFilters, skip } from "./filters.ts";
import { tryQueue } from "./queue.ts";

/*
 * A run of one unit heeds `exclude` only with `no_run`. Teams run `run --all`, which leaves such a unit out of its
 * queue. `find` builds that same queue, and prints each block as it evaluated it.
 */

const Excluding = z.object({ exclude: Exclude.nullish() });

/** A plan is made only to be applied, so a unit that is excluded from any of these is skipped. */
export function actionsOf(destroy: boolean): string[] {
  return destroy ? ["destroy", "plan", "apply"] : ["plan", "apply"];
}

/** The actions that a unit may be excluded from, and how to say that a block applies to one. */
interface Question {
  actions: readonly string[];
  clause: (action: string) => string;
}

function ownClause(action: string): string {
  return `its \`exclude\` block applies to ${code(action)}`;
}

function excludedBy(exclude: Exclude | null | undefined, { actions, clause }: Question): Exclusion | undefined {
  const listed = exclude?.if === true ? (exclude.actions ?? []) : [];
  const covers = (action: string, name: string): boolean =>
    name === "all" || name === "all_except_output" || name.toLowerCase() === action;
  const first = actions.find((action) => listed.some((name) => covers(action, name)));
  return first === undefined ? undefined : skip(clause(first));
}

function unevaluated({ launcher }: UnitRun, file: string): Refusal {
  const summary = `Terragrunt could not evaluate ${code(launcher.pathOf(file))}, whose \`exclude\` block may skip this unit.`;
  const remedy = `Check that \`terragrunt render --json\` works there, with this stack's variables. ${DETAILS_HINT}`;
  return refusal(summary, remedy);
}

async function mayAskForCommand(unitRun: UnitRun, directory: string, { include, reading }: Found): Promise<boolean> {
  for (const file of [unitRun.configurationOf(directory), AUTOINCLUDE_FILE, ...Object.values(include), ...reading]) {
    const text = await readInside(unitRun.launcher.tree, resolve(directory, file), MAX_FILE_BYTES);
    if (/get_terraform_(command|cli_args)\s*\(/.test(text ?? "")) return true;
  }
  return false;
}

/** `find` evaluates `get_terraform_command()` for no command, so a block that may use it is tried in the real queue. */
async function excludedAs(
  unitRun: UnitRun,
  directory: string,
  found: Found | undefined,
  question: Question,
): Promise<Exclusion | undefined> {
  if (!found?.exclude || !(await mayAskForCommand(unitRun, directory, found)))
    return excludedBy(found?.exclude, question);
  const { launcher, site } = unitRun;
  const trial = { directory: launcher.pathOf(directory), dependencyOutputs: {} };
  for (const action of question.actions) {
    site.log.write(
      `Asking whether \`run --all ${action}\` skips the unit. If it does not, this trial ends in an error.`,
    );
    const [run, ...others] = (await tryQueue(unitRun, trial, ["--filter=.", "--", action])).results;
    if (run === undefined || others.length > 0) return unevaluated(unitRun, unitRun.configurationOf(directory));
    if (run === "excluded") return skip(question.clause(action));
  }
  return undefined;
}

/** `find` silently leaves out a block that it cannot evaluate. `render` evaluates it with the outputs that the plan read. */
export async function exclusionByOutputs(
  unitRun: UnitRun,
  dependencyOutputs: Variables,
  actions: readonly string[],
): Promise<Exclusion | undefined> {
  const file = unitRun.configurationOf(unitRun.unit);
  const rendered = await render(Excluding, file, unitRun.launcher, dependencyOutputs);
  return rendered ? excludedBy(rendered.exclude, { actions, clause: ownClause }) : unevaluated(unitRun, file);
}

/** What the `exclude_dependencies` of the unit in `path` does to this one. */
async function excludedThrough(
  unitRun: UnitRun,
  path: string,
  actions: readonly string[],
): Promise<Exclusion | undefined> {
  const { launcher } = unitRun;
  const clause = (action: string): string =>
    `the \`exclude\` block of ${code(path)} applies to ${code(action)}, with \`exclude_dependencies\``;
  const launched = await launcher.run({ args: [...FIND, "--dependencies"], directory: path, dependencyOutputs: {} });
  if (launched.report?.code !== 0) return unitRun.explain(launched);
  const found = foundIn(launched.report.printed);
  const directory = join(launcher.tree, path);
  if (found?.exclude) {
    const depends = found.dependencies.some((other) => resolve(directory, other) === unitRun.unit);
    if (!depends || !found.exclude.exclude_dependencies) return undefined;
    return excludedAs(unitRun, directory, found, { actions, clause });
  }
  const file = unitRun.configurationOf(directory);
  const rendered = await render(Excluding, file, launcher);
  if (rendered === undefined) return unevaluated(unitRun, file);
  return rendered.exclude?.exclude_dependencies ? excludedBy(rendered.exclude, { actions, clause }) : undefined;
}

/** Why a unit that depends on this one has it skipped. */
async function exclusionByDependent(unitRun: UnitRun, actions: readonly string[]): Promise<Exclusion | undefined> {
  // Nothing can depend on a unit that has been removed.
  for (const other of actions.includes("destroy") ? [] : (unitRun.site.settings.excludedBy ?? [])) {
    const excluded =
      (await unitRun.generate(other.generatedBy)) ?? (await excludedThrough(unitRun, other.path, actions));
    if (excluded === undefined) continue;
    if (!excluded.ok) return excluded;
    // A unit that is filtered out never enters the queue, so its block has no say.
    const filtered = await exclusionByFilters(unitRun, other);
    if (!filtered?.ok) return filtered ?? excluded;
  }
  return undefined;
}

/**
 * Why `run --all` would skip the unit, as a clause, or else what `find` printed about it. An apply asks again, since its
 * variables may differ from its plan's.
 */
export async function checkExclusion(
  unitRun: UnitRun,
  actions: readonly string[],
): Promise<Attempt<{ skipped: string } | { printed: string; found: Found | undefined }>> {
  const filtered = await exclusionByFilters(unitRun, unitRun.identity);
  if (filtered) return filtered;
  const launched = await unitRun.launcher.run({ args: FIND, dependencyOutputs: {} });
  if (launched.report === undefined) return unitRun.explain(launched);
  const { printed } = launched.report;
  const found = foundIn(printed);
  const own = await excludedAs(unitRun, unitRun.unit, found, { actions, clause: ownClause });
  return own ?? (await exclusionByDependent(unitRun, actions)) ?? { ok: true, value: { printed, found } };
}
