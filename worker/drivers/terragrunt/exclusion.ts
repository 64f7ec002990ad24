import { join, resolve } from "node:path";
import { z } from "zod";
import { code } from "../../../src/domain/text/text.ts";
import { readInside } from "../../run-directory/untrusted.ts";
import { DETAILS_HINT } from "../errors/diagnostics.ts";
import type { Attempt } from "../driver.ts";
import type { Variables } from "../site.ts";
import { exclusionByFilters } from "./filters.ts";
import { AUTOINCLUDE, Exclude, FIND, type Found, foundIn } from "./find-output.ts";
import { tryQueue } from "./queue.ts";
import { render } from "./render.ts";
import type { UnitRun } from "./unit-run.ts";

/*
 * A run of one unit heeds `exclude` only with `no_run`. Teams run `run --all`, which leaves such a unit out of its
 * queue. `find` builds that same queue, and prints each block as it evaluated it.
 */

const MAX_FILE_BYTES = 4 * 2 ** 20;

const Excluding = z.object({ exclude: Exclude.nullish() });

interface ExclusionCheck {
  actions: readonly string[];
  access: Variables;
  signal: AbortSignal;
}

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

function ownClause(action: string | undefined): string | undefined {
  return action && `its \`exclude\` block applies to ${code(action)}`;
}

function unevaluated({ launcher }: UnitRun, file: string): Attempt<never> {
  const summary = `Terragrunt could not evaluate ${code(launcher.pathOf(file))}, whose \`exclude\` block may skip this unit.`;
  const remedy = `Check that \`terragrunt render --json\` works there, with this stack's variables. ${DETAILS_HINT}`;
  return { ok: false, problems: [{ summary, remedy }] };
}

async function mayAskForCommand(unitRun: UnitRun, directory: string, { include, reading }: Found): Promise<boolean> {
  for (const file of [unitRun.configurationOf(directory), AUTOINCLUDE, ...Object.values(include), ...reading]) {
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
    const trial = { directory: launcher.pathOf(directory), access: check.access, readings: {} };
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

/** `find` passes in silence over a block that it cannot evaluate. `render` evaluates it with `readings`, or fails. */
async function renderedExclude(
  unitRun: UnitRun,
  directory: string,
  readings: Variables,
  { access, signal }: ExclusionCheck,
): Promise<Attempt<Exclude | null | undefined>> {
  const { launcher, site } = unitRun;
  const file = unitRun.configurationOf(directory);
  const rendered = await render(Excluding, file, { launcher, paths: site.paths, readings, access, signal });
  return rendered === undefined ? unevaluated(unitRun, file) : { ok: true, value: rendered.exclude };
}

/** For a block that `find` did not print: why the unit is skipped, given what its plan read from its dependencies. */
export async function exclusionByOutputs(
  unitRun: UnitRun,
  readings: Variables,
  check: ExclusionCheck,
): Promise<Attempt<string | undefined>> {
  const rendered = await renderedExclude(unitRun, unitRun.unit, readings, check);
  return rendered.ok ? { ok: true, value: ownClause(excludedFrom(rendered.value, check.actions)) } : rendered;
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
    const launched = await launcher.run({ args, directory: path, access, readings: {} }, signal);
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

/** Why `run --all` would skip the unit, as a clause. `found` is what `find` said of it. */
export async function exclusionOf(
  unitRun: UnitRun,
  found: Found | undefined,
  check: ExclusionCheck,
): Promise<Attempt<string | undefined>> {
  const own = await excludedAs(unitRun, unitRun.unit, found, check);
  if (!own.ok) return own;
  return own.value === undefined ? exclusionByDependent(unitRun, check) : { ok: true, value: ownClause(own.value) };
}

/** For an apply, whose variables may differ from its plan's. */
export async function exclusionNow(unitRun: UnitRun, check: ExclusionCheck): Promise<Attempt<string | undefined>> {
  const filtered = await exclusionByFilters(unitRun, unitRun.identity, check);
  if (!filtered.ok || filtered.value !== undefined) return filtered;
  const launched = await unitRun.launcher.run({ args: FIND, readings: {} }, check.signal);
  if (launched.report === undefined) return unitRun.explain(launched);
  return exclusionOf(unitRun, foundIn(launched.report.printed), check);
}
