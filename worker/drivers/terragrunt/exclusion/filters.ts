import { lstat, rm } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { EXCLUDES_FILE, filterDirectories, FILTERS_FILE } from "../../../../src/discovery/terragrunt/filter-files.ts";
import type { Unit } from "../../../../src/discovery/terragrunt/unit.ts";
import type { Problem } from "../../../../src/domain/text/problem.ts";
import { code } from "../../../../src/domain/text/text.ts";
import { parseJson } from "../../../../src/protocol/json.ts";
import { unlessMissing } from "../../../faults.ts";
import { readInside, resolveInside } from "../../../run-directory/untrusted.ts";
import type { Attempt, Refusal } from "../../driver.ts";
import { DETAILS_HINT } from "../../errors/diagnostics.ts";
import { errorsOf } from "../failures.ts";
import type { Launch, Launched } from "../launcher.ts";
import type { UnitRun } from "../unit-run.ts";
import { tryQueue } from "./queue.ts";

/*
 * Only Terragrunt evaluates a filter: `find` lists what `run --all` would queue in the same directory. The queries are
 * looked at here just to see what that takes.
 */

const MAX_FILE_BYTES = 2 ** 20;

/** Outside braces, a bracket can only start a Git range. */
const GIT_RANGE = /^(?:[^{[]|\{[^}]*\})*\[[^\]]*\]/;
/** A graph can lead through any stack's units, and `type=stack` decides which stacks are generated. */
const NEEDS_ALL_STACKS = /\.\.\.|type\s*=/;

const Listed = z.array(z.object({ type: z.string(), path: z.string() }));

interface Filters {
  directory: string;
  files: string[];
  queries: string[];
}

/** Why no plan is made or applied: `run --all` would skip the unit, or that could not be found out. */
export type Exclusion = Attempt<{ skipped: string }>;

export function skip(clause: string): Exclusion {
  return { ok: true, value: { skipped: clause } };
}

function faultIn(file: string, text: string | undefined, queries: readonly string[]): Problem | undefined {
  if (text === undefined) {
    const summary = `${code(file)} is larger than 1 MiB, or is a link that leads to no file of the repository.`;
    return { summary, remedy: "Commit it as a plain file of at most that size." };
  }
  if (text.startsWith("\uFEFF") || text.includes("\0")) {
    const summary = `${code(file)} has a byte order mark or is in UTF-16, so Terragrunt would misread its filters.`;
    return { summary, remedy: "Save it as UTF-8 without a byte order mark." };
  }
  const range = queries.find((query) => GIT_RANGE.test(query));
  if (range === undefined) return undefined;
  return {
    summary: `${code(file)} has the Git filter ${code(range)}, whose result depends on the branch that \`run --all\` starts on.`,
    remedy:
      "Remove it, since Planlock plans only what a change affects. To have Planlock ignore " +
      `${code(FILTERS_FILE)}, set \`TG_NO_FILTERS_FILE: "true"\` in \`env_values\`.`,
  };
}

async function filtersIn({ launcher: { tree }, site }: UnitRun, directory: string): Promise<Attempt<Filters>> {
  const isOff = /^(1|t|true)$/i.test(site.settings.envValues?.TG_NO_FILTERS_FILE ?? "");
  const filters: Filters = { directory, files: [], queries: [] };
  for (const name of isOff ? [EXCLUDES_FILE] : [EXCLUDES_FILE, FILTERS_FILE]) {
    const file = join(directory, name);
    const path = join(tree, file);
    if (!(await unlessMissing(lstat(path))) || resolveInside(tree, path, "directory") !== undefined) continue;
    const text = await readInside(tree, path, MAX_FILE_BYTES);
    const queries = (text ?? "").split("\n").flatMap((line) => (/^\s*(#|$)/.test(line) ? [] : line.trim()));
    const fault = faultIn(file, text, queries);
    if (fault !== undefined) return { ok: false, problems: [{ ...fault, file }] };
    if (queries.length > 0) filters.files.push(file);
    filters.queries = filters.queries.concat(queries);
  }
  return { ok: true, value: filters };
}

function undecided(unitRun: UnitRun, { directory, files }: Filters, launched: Launched): Refusal {
  const explained = unitRun.explain(launched);
  if (launched.report === undefined) return explained;
  const names = files.map(code).join(" and ");
  const isMalformed = errorsOf(launched.report).includes("Filter parsing error");
  const summary = isMalformed
    ? `Terragrunt cannot parse a filter in ${names}.`
    : `Terragrunt could not work out which units the filters in ${names} leave out.`;
  const remedy = `Check that \`terragrunt run --all plan\` starts in ${code(directory)}, with this stack's variables. ${DETAILS_HINT}`;
  return { ok: false, problems: [{ summary, remedy }, ...(isMalformed ? [] : explained.problems)] };
}

/** `run_cmd` may print before it. */
function unitsIn(printed: string): string[] | undefined {
  const start = printed.endsWith("[]\n") ? -3 : printed.lastIndexOf("[\n  {\n");
  return parseJson(Listed, printed.slice(start))?.flatMap(({ type, path }) => (type === "unit" ? path : []));
}

/** Undefined when these filters let the unit into the queue. */
async function filteredOut(unitRun: UnitRun, unit: Unit, filters: Filters): Promise<Exclusion | undefined> {
  const { launcher, site } = unitRun;
  const { directory, queries } = filters;
  const launch: Omit<Launch, "args"> = { directory, dependencyOutputs: {}, filtered: true };
  if (!site.sandboxSession.restored && queries.some((query) => NEEDS_ALL_STACKS.test(query))) {
    // Without its file, a unit is listed only if these filters let its stack be generated again.
    const made = unit.generatedBy !== null && resolveInside(launcher.tree, join(launcher.tree, unit.path), "directory");
    if (made) await rm(unitRun.configurationOf(made), { force: true });
    const generated = await launcher.run({ ...launch, args: ["stack", "generate"] });
    if (generated.report?.code !== 0) return undecided(unitRun, filters, generated);
  }
  const found = await launcher.run({ ...launch, args: ["find", "--json", "--log-level=debug"] });
  const units = found.report?.code === 0 ? unitsIn(found.report.printed) : undefined;
  if (units === undefined) return undecided(unitRun, filters, found);
  // `find` goes on without the edges and reads of a unit that it cannot evaluate, where `run --all` may stop.
  if (found.report?.messages.some(({ msg }) => msg === "Suppressed parsing errors")) {
    site.log.write("Asking whether `run --all` can build its queue. This trial ends in an error either way.");
    const { launched, results } = await tryQueue(unitRun, launch, ["--", "plan"]);
    if (launched.report?.code !== 0 && results.length === 0) return undecided(unitRun, filters, launched);
  }
  if (units.some((path) => join(directory, path) === unit.path)) return undefined;
  return skip(`it is filtered out by ${filters.files.map(code).join(" or ")}`);
}

/** The filters that count for a unit, by directory. */
export async function filtersOver(unitRun: UnitRun, { path, generatedBy }: Unit): Promise<Attempt<Filters[]>> {
  const all: Filters[] = [];
  for (const directory of filterDirectories(path, generatedBy)) {
    const filters = await filtersIn(unitRun, directory);
    if (!filters.ok) return filters;
    if (filters.value.files.length > 0) all.push(filters.value);
  }
  return { ok: true, value: all };
}

/** Why filters keep a unit out of `run --all`. A generated unit must have been generated. */
export async function exclusionByFilters(unitRun: UnitRun, unit: Unit): Promise<Exclusion | undefined> {
  const all = await filtersOver(unitRun, unit);
  if (!all.ok) return all;
  for (const filters of all.value) {
    const excluded = await filteredOut(unitRun, unit, filters);
    if (excluded) return excluded;
  }
  return undefined;
}
