import { join, resolve } from "node:path";
import { z } from "zod";
import { code } from "../../../src/core/text.ts";
import { DETAILS_HINT } from "../diagnostics.ts";
import type { Attempt, Variables } from "../driver.ts";
import { render } from "./render.ts";
import type { Workbench } from "./workbench.ts";

/*
 * A run of one unit heeds `exclude` only with `no_run`. Teams run `run --all`, which leaves such a unit out of its
 * queue. `find` builds that same queue, and prints each block as it evaluated it.
 */

export const FIND = ["find", "--json", "--include", "--reading", "--exclude", "--filter=."];

const Exclude = z.object({
  if: z.boolean().nullish(),
  actions: z.array(z.string()).nullish(),
  exclude_dependencies: z.boolean().nullish(),
});
type Exclude = z.infer<typeof Exclude>;

const Excluding = z.object({ exclude: Exclude.nullish() });
const Found = z.array(Excluding.extend({ path: z.string(), dependencies: z.array(z.string()).default([]) }));

/** `run_cmd` may print before it. */
export function foundIn(printed: string): z.infer<typeof Found>[number] | undefined {
  try {
    return Found.parse(JSON.parse(printed.slice(printed.lastIndexOf("[\n  {\n")))).find(({ path }) => path === ".");
  } catch {
    return undefined;
  }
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

/** Why the unit is skipped, as a clause. */
export function ownExclusion(exclude: Exclude | null | undefined, actions: readonly string[]): string | undefined {
  const action = excludedFrom(exclude, actions);
  return action && `its \`exclude\` block applies to ${code(action)}`;
}

interface Asking {
  actions: readonly string[];
  access: Variables;
  signal: AbortSignal;
}

/** `find` passes in silence over a block that it cannot evaluate. `render` evaluates it with `readings`, or fails. */
export async function renderedExclude(
  { launcher, site }: Workbench,
  file: string,
  readings: Variables,
  { access, signal }: Asking,
): Promise<Attempt<Exclude | null | undefined>> {
  const rendered = await render(Excluding, file, { launcher, paths: site.paths, readings, access, signal });
  if (rendered !== undefined) return { ok: true, value: rendered.exclude };
  const summary = `Terragrunt could not evaluate ${code(launcher.pathOf(file))}, whose \`exclude\` block may skip this unit.`;
  const remedy = `Check that \`terragrunt render --json\` works there, with this stack's variables. ${DETAILS_HINT}`;
  return { ok: false, problems: [{ summary, remedy }] };
}

/** Why a unit that depends on this one has it skipped, through `exclude_dependencies`. */
export async function exclusionByDependent(bench: Workbench, asking: Asking): Promise<Attempt<string | undefined>> {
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
      : await renderedExclude(bench, bench.configurationOf(directory), {}, asking);
    if (!exclude.ok) return exclude;
    const action = exclude.value?.exclude_dependencies === true ? excludedFrom(exclude.value, actions) : undefined;
    const depends = !found?.exclude || found.dependencies.some((other) => resolve(directory, other) === bench.unit);
    if (action !== undefined && depends) {
      return {
        ok: true,
        value: `the \`exclude\` block of ${code(path)} applies to ${code(action)}, with \`exclude_dependencies\``,
      };
    }
  }
  return { ok: true, value: undefined };
}

/** For an apply, whose variables may differ from its plan's. */
export async function exclusionNow(bench: Workbench, asking: Asking): Promise<Attempt<string | undefined>> {
  const launched = await bench.launcher.run({ args: FIND, readings: {} }, asking.signal);
  if (launched.report === undefined) return bench.explain(launched);
  const own = ownExclusion(foundIn(launched.report.printed)?.exclude, asking.actions);
  return own === undefined ? exclusionByDependent(bench, asking) : { ok: true, value: own };
}
