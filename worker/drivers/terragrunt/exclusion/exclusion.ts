import { join, resolve } from "node:path";
import { z } from "zod";
import { AUTOINCLUDE_FILE } from "../../../../src/discovery/terragrunt/file-names.ts";
import { code } from "../../../../src/domain/text/text.ts";
import { readInside } from "../../../run-directory/untrusted.ts";
import { DETAILS_HINT } from "../../errors/diagnostics.ts";
import type { Attempt } from "../../driver.ts";
import type { Variables } from "../../site.ts";
import { exclusionByFilters, type ExclusionCheck } from "./filters.ts";
import { Exclude, FIND, type Found, foundIn } from "../find-output.ts";
import { tryQueue } from "./queue.ts";
import { render } from "../render.ts";
import { MAX_FILE_BYTES } from "../unit-files.ts";
import type { UnitRun } from "../unit-run.ts";

/*
 * A run of one unit heeds `exclude` only with `no_run`. Teams run `run --all`, which leaves such a unit out of its
 * queue. `find` builds that same queue, and prints each block as it evaluated it.
 */

const Excluding = z.object({ exclude: Exclude.nullish() });

/** A plan is made only to be applied, so a unit that is excluded from any of these is skipped. */
export function actionsOf(destroy: boolean): string[] {
  return destroy ? ["destroy", "plan", "apply"] : ["plan", "apply"];
}

function excludedFrom(exclude: Exclude | null | undefined, actions: readonly string[]): string | undefined {
  const listed = exclude?.if === true ? (exclude.actions ?? []) : [];
  const covers = (action: string, name: string): boolean =>
    name === "all" || name === "all_except_output" || name.toLowerCase() === action;
  return actions.find((action) => listed.some((name) => covers(action, name)));
}

function ownClause(action: string): string {
  return `its \`exclude\` block applies to ${code(action)}`;
}

function unevaluated({ launcher }: UnitRun, file: string): Attempt<never> {
  const summary = `Terragrunt could not evaluate ${code(launcher.pathOf(file))}, whose \`exclude\` block may skip this unit.`;
  const remedy = `Check that \`terragrunt render --json\` works there, with this stack's variables. ${DETAILS_HINT}`;
  return { ok: false, problems: [{ summary, remedy }] };
}

async function mayAskForCommand(unitRun: UnitRun, directory: string, { include, reading }: Found): Promise<boolean> {
  for (const file of [unitRun.configurationOf(directory), AUTOINCLUDE_FILE, ...Object.values(include), ...reading]) {
    const text = await readInside(unitRun.launcher.tree, resolve(directory, file), MAX_FILE_BYTES);
    if (/get_terraform_(command|cli_args)\s*\(/.test(text ?? "")) return true;
  }
  return false;
}

/** The first action whose real queue leaves the unit out. */
async function leftOutOfQueue(
  unitRun: UnitRun,
  directory: string,
  check: ExclusionCheck,
): Promise<Attempt<string | undefined>> {
  const { launcher, site } = unitRun;
  for (const action of check.actions) {
    site.log.write(
      `Asking whether \`run --all ${action}\` skips the unit. If it does not, this trial ends in an error.`,
    );
    const trial = { directory: launcher.pathOf(directory), access: check.access, dependencyOutputs: {} };
    const [run, ...others] = (await tryQueue(unitRun, trial, ["--filter=.", "--", action], check.signal)).results;
    if (run === undefined || others.length > 0) return unevaluated(unitRun, unitRun.configurationOf(directory));
    if (run === "excluded") return { ok: true, value: action };
  }
  return { ok: true, value: undefined };
}

/** The first action that skips the unit in `directory`. `find` evaluates `get_terraform_command()` for no command. */
async function excludedAs(
  unitRun: UnitRun,
  directory: string,
  found: Found | undefined,
  check: ExclusionCheck,
): Promise<Attempt<string | undefined>> {
  if (found?.exclude && (await mayAskForCommand(unitRun, directory, found)))
    return leftOutOfQueue(unitRun, directory, check);
  return { ok: true, value: excludedFrom(found?.exclude, check.actions) };
}

/** `find` silently leaves out a block that it cannot evaluate. `render` evaluates it with these outputs, or fails. */
async function renderedExclude(
  unitRun: UnitRun,
  directory: string,
  dependencyOutputs: Variables,
  { access, signal }: ExclusionCheck,
): Promise<Attempt<Exclude | null | undefined>> {
  const { launcher } = unitRun;
  const file = unitRun.configurationOf(directory);
  const rendered = await render(Excluding, file, { launcher, dependencyOutputs, access, signal });
  return rendered === undefined ? unevaluated(unitRun, file) : { ok: true, value: rendered.exclude };
}

/** For a block that `find` did not print: why the unit is skipped, given what its plan read from its dependencies. */
export async function exclusionByOutputs(
  unitRun: UnitRun,
  dependencyOutputs: Variables,
  check: ExclusionCheck,
): Promise<Attempt<string | undefined>> {
  const rendered = await renderedExclude(unitRun, unitRun.unit, dependencyOutputs, check);
  if (!rendered.ok) return rendered;
  const action = excludedFrom(rendered.value, check.actions);
  return { ok: true, value: action && ownClause(action) };
}

/** Why a unit that depends on this one has it skipped, through `exclude_dependencies`. */
async function exclusionByDependent(unitRun: UnitRun, check: ExclusionCheck): Promise<Attempt<string | undefined>> {
  const { actions, access, signal } = check;
  const { launcher, site } = unitRun;
  // Nothing can depend on a unit that has been removed.
  for (const { path, generatedBy } of actions.includes("destroy") ? [] : (site.settings.excludedBy ?? [])) {
    const generated = await unitRun.generate(generatedBy, access, signal);
    if (!generated.ok) return generated;
    const args = [...FIND, "--dependencies"];
    const launched = await launcher.run({ args, directory: path, access, dependencyOutputs: {} }, signal);
    if (launched.report?.code !== 0) return unitRun.explain(launched);
    const found = foundIn(launched.report.printed);
    const directory = join(launcher.tree, path);
    const exclude = found?.exclude
      ? ({ ok: true, value: found.exclude } as const)
      : await renderedExclude(unitRun, directory, {}, check);
    if (!exclude.ok) return exclude;
    const depends = !found?.exclude || found.dependencies.some((other) => resolve(directory, other) === unitRun.unit);
    if (!depends || exclude.value?.exclude_dependencies !== true) continue;
    const excluded = found?.exclude
      ? await excludedAs(unitRun, directory, found, check)
      : ({ ok: true, value: excludedFrom(exclude.value, actions) } as const);
    if (!excluded.ok) return excluded;
    if (excluded.value === undefined) continue;
    // A unit that is filtered out never enters the queue, so its block has no say.
    const filtered = await exclusionByFilters(unitRun, { path, generatedBy }, check);
    if (!filtered.ok) return filtered;
    if (filtered.value !== undefined) continue;
    const block = `the \`exclude\` block of ${code(path)}`;
    return { ok: true, value: `${block} applies to ${code(excluded.value)}, with \`exclude_dependencies\`` };
  }
  return { ok: true, value: undefined };
}

/**
 * Why `run --all` would skip the unit, as a clause, or else what `find` printed about it. An apply asks again, since its
 * variables may differ from its plan's.
 */
export async function checkExclusion(
  unitRun: UnitRun,
  check: ExclusionCheck,
): Promise<Attempt<{ skipped: string } | { printed: string; found: Found | undefined }>> {
  const filtered = await exclusionByFilters(unitRun, unitRun.identity, check);
  if (!filtered.ok) return filtered;
  if (filtered.value !== undefined) return { ok: true, value: { skipped: filtered.value } };
  const launched = await unitRun.launcher.run(
    { args: FIND, access: check.access, dependencyOutputs: {} },
    check.signal,
  );
  if (launched.report === undefined) return unitRun.explain(launched);
  const { printed } = launched.report;
  const found = foundIn(printed);
  const own = await excludedAs(unitRun, unitRun.unit, found, check);
  if (!own.ok) return own;
  if (own.value !== undefined) return { ok: true, value: { skipped: ownClause(own.value) } };
  const other = await exclusionByDependent(unitRun, check);
  if (!other.ok) return other;
  return { ok: true, value: other.value === undefined ? { printed, found } : { skipped: other.value } };
}
