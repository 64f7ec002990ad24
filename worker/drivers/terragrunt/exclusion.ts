import { join, resolve } from "node:path";
import { z } from "zod";
import { code } from "../../../src/domain/text/text.ts";
import { readInside } from "../../run-directory/untrusted.ts";
import { DETAILS_HINT } from "../errors/diagnostics.ts";
import type { Attempt, Variables } from "../driver.ts";
import { exclusionByFilters } from "./filters.ts";
import { AUTOINCLUDE, Exclude, FIND, type Found, foundIn } from "./found.ts";
import { tryQueue } from "./queue.ts";
import { render } from "./render.ts";
import type { Workbench } from "./workbench.ts";

/*
 * A run of one unit heeds `exclude` only with `no_run`. Teams run `run --all`, which leaves such a unit out of its
 * queue. `find` builds that same queue, and prints each block as it evaluated it.
 */

const MAX_FILE_BYTES = 4 * 2 ** 20;

const Excluding = z.object({ exclude: Exclude.nullish() });

interface Asking {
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

function unevaluated({ launcher }: Workbench, file: string): Attempt<never> {
  const summary = `Terragrunt could not evaluate ${code(launcher.pathOf(file))}, whose \`exclude\` block may skip this unit.`;
  const remedy = `Check that \`terragrunt render --json\` works there, with this stack's variables. ${DETAILS_HINT}`;
  return { ok: false, problems: [{ summary, remedy }] };
}

async function mayAskForCommand(bench: Workbench, directory: string, { include, reading }: Found): Promise<boolean> {
  for (const file of [bench.configurationOf(directory), AUTOINCLUDE, ...Object.values(include), ...reading]) {
    const text = await readInside(bench.launcher.tree, resolve(directory, file), MAX_FILE_BYTES);
    if (/get_terraform_(command|cli_args)\s*\(/.test(text ?? "")) return true;
  }
  return false;
}

/** The first action whose real queue leaves the unit out. */
async function leftOutOfQueue(
  bench: Workbench,
  directory: string,
  asking: Asking,
): Promise<Attempt<string | undefined>> {
  const { launcher, site } = bench;
  for (const action of asking.actions) {
    site.log.write(
      `Asking whether \`run --all ${action}\` skips the unit. If it does not, this trial ends in an error.`,
    );
    const trial = { directory: launcher.pathOf(directory), access: asking.access, readings: {} };
    const [run, ...others] = (await tryQueue(bench, trial, ["--filter=.", "--", action], asking.signal)).results;
    if (run === undefined || others.length > 0) return unevaluated(bench, bench.configurationOf(directory));
    if (run === "excluded") return { ok: true, value: action };
  }
  return { ok: true, value: undefined };
}

/** The first action that skips the unit in `directory`. `find` evaluates `get_terraform_command()` for no command. */
async function excludedAs(
  bench: Workbench,
  directory: string,
  found: Found | undefined,
  asking: Asking,
): Promise<Attempt<string | undefined>> {
  if (found?.exclude && (await mayAskForCommand(bench, directory, found)))
    return leftOutOfQueue(bench, directory, asking);
  return { ok: true, value: excludedFrom(found?.exclude, asking.actions) };
}

/** `find` passes in silence over a block that it cannot evaluate. `render` evaluates it with `readings`, or fails. */
async function renderedExclude(
  bench: Workbench,
  directory: string,
  readings: Variables,
  { access, signal }: Asking,
): Promise<Attempt<Exclude | null | undefined>> {
  const { launcher, site } = bench;
  const file = bench.configurationOf(directory);
  const rendered = await render(Excluding, file, { launcher, paths: site.paths, readings, access, signal });
  return rendered === undefined ? unevaluated(bench, file) : { ok: true, value: rendered.exclude };
}

/** For a block that `find` did not print: why the unit is skipped, given what its plan read from its dependencies. */
export async function exclusionByOutputs(
  bench: Workbench,
  readings: Variables,
  asking: Asking,
): Promise<Attempt<string | undefined>> {
  const rendered = await renderedExclude(bench, bench.unit, readings, asking);
  return rendered.ok ? { ok: true, value: ownClause(excludedFrom(rendered.value, asking.actions)) } : rendered;
}

/** Why a unit that depends on this one has it skipped, through `exclude_dependencies`. */
async function exclusionByDependent(bench: Workbench, asking: Asking): Promise<Attempt<string | undefined>> {
  const { actions, access, signal } = asking;
  const { launcher, site } = bench;
  // Nothing can depend on a unit that has been removed.
  for (const { path, generatedBy } of actions.includes("destroy") ? [] : (site.settings.excludedBy ?? [])) {
    const generated = await bench.generate(generatedBy, access, signal);
    if (!generated.ok) return generated;
    const args = [...FIND, "--dependencies"];
    const launched = await launcher.run({ args, directory: path, access, readings: {} }, signal);
    if (launched.report?.code !== 0) return bench.explain(launched);
    const found = foundIn(launched.report.printed);
    const directory = join(launcher.tree, path);
    const exclude = found?.exclude
      ? ({ ok: true, value: found.exclude } as const)
      : await renderedExclude(bench, directory, {}, asking);
    if (!exclude.ok) return exclude;
    const depends = !found?.exclude || found.dependencies.some((other) => resolve(directory, other) === bench.unit);
    if (!depends || exclude.value?.exclude_dependencies !== true) continue;
    const excluded = found?.exclude
      ? await excludedAs(bench, directory, found, asking)
      : ({ ok: true, value: excludedFrom(exclude.value, actions) } as const);
    if (!excluded.ok) return excluded;
    if (excluded.value === undefined) continue;
    // A unit that is filtered out never enters the queue, so its block has no say.
    const filtered = await exclusionByFilters(bench, { path, generatedBy }, asking);
    if (!filtered.ok) return filtered;
    if (filtered.value !== undefined) continue;
    const block = `the \`exclude\` block of ${code(path)}`;
    return { ok: true, value: `${block} applies to ${code(excluded.value)}, with \`exclude_dependencies\`` };
  }
  return { ok: true, value: undefined };
}

/** Why `run --all` would skip the unit, as a clause. `found` is what `find` said of it. */
export async function exclusionOf(
  bench: Workbench,
  found: Found | undefined,
  asking: Asking,
): Promise<Attempt<string | undefined>> {
  const own = await excludedAs(bench, bench.unit, found, asking);
  if (!own.ok) return own;
  return own.value === undefined ? exclusionByDependent(bench, asking) : { ok: true, value: ownClause(own.value) };
}

/** For an apply, whose variables may differ from its plan's. */
export async function exclusionNow(bench: Workbench, asking: Asking): Promise<Attempt<string | undefined>> {
  const filtered = await exclusionByFilters(bench, bench.identity, asking);
  if (!filtered.ok || filtered.value !== undefined) return filtered;
  const launched = await bench.launcher.run({ args: FIND, readings: {} }, asking.signal);
  if (launched.report === undefined) return bench.explain(launched);
  return exclusionOf(bench, foundIn(launched.report.printed), asking);
}
