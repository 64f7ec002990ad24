import { pathFilter, tidyPath } from "../../config/repository/patterns.ts";
import { pattern } from "../../config/yaml/fields.ts";
import { text } from "../../domain/settings/values.ts";
import type { Checked, Problem } from "../../domain/text/problem.ts";
import { some } from "../../domain/text/text.ts";
import type { Tree } from "../git/tree.ts";
import { runRefusals, type ScannedTree } from "../local/local.ts";
import { refusalFor } from "../notes/limits.ts";
import type { Context } from "../roots/context.ts";
import type { Root } from "../roots/root.ts";
import { configuredDirectories, DISCOVERED_WHEN_MODIFIED, discoveredDrafts } from "./directories.ts";
import { isDirectoryGlob, isDiscovering, listedDrafts } from "./directories.ts";
import type { Draft } from "./draft.ts";
import { type AtlantisFile, READ_KEYS } from "./file.ts";
import { type Named, nameStacks } from "./naming.ts";
import { orderOf } from "./order.ts";
import { DEFAULT_WHEN_MODIFIED, fillDraft } from "./projects.ts";
import { type Outline, render } from "./render.ts";
import { type Report, shown } from "./report.ts";
import { tryConfig } from "./trial.ts";

/** Atlantis negates a class with either sign, and planlock.yml with `^` alone. */
function toPlanlockGlob(glob: string): string {
  return glob.replaceAll("[!", "[^");
}

/** The `dir` globs that can stay globs, for directories added later. One with a workspace or a workflow cannot. */
function globsForNewDirectories(file: AtlantisFile, drafts: readonly Draft[], report: Report): string[] {
  const globs = (file.projects ?? []).flatMap((project, index) => {
    const dir = tidyPath(project.dir);
    if (!isDirectoryGlob(dir) || drafts.some((draft) => draft.dir === dir)) return [];
    const open =
      (project.workspace || "default") === "default" &&
      !project.workflow &&
      pattern(text).safeParse(toPlanlockGlob(dir)).success;
    const later = open ? "gets the defaults at the top of the file until it has" : "needs";
    const summary = `${shown(dir)} becomes an entry for each directory that it matches today.`;
    report.add(["projects", index, "dir"], summary, `A directory that is added later ${later} an entry of its own.`);
    return open ? toPlanlockGlob(dir) : [];
  });
  return isDiscovering(file) ? [] : [...new Set(globs)];
}

function ignorePaths(file: AtlantisFile, report: Report): string[] {
  return (isDiscovering(file) ? (file.autodiscover?.ignore_paths ?? []) : [])
    .map(toPlanlockGlob)
    .filter((path, index) => {
      const [issue] = pattern(text).safeParse(path).error?.issues ?? [];
      if (issue)
        report.add(["autodiscover", "ignore_paths", index], `${shown(path)} is not carried over.`, issue.message);
      return issue === undefined;
    });
}

/** `ignore` also covers what is below a directory, so each project there gets a `!` pattern. */
function ignoreList(patterns: readonly string[], unwanted: ReadonlySet<string>, drafts: readonly Draft[]): string[] {
  const all = [...patterns];
  const wanted = new Set(drafts.map(({ dir }) => dir));
  for (const dir of [...new Set([...unwanted, ...wanted])].toSorted()) {
    const ignored = pathFilter(all);
    if (wanted.has(dir) && (ignored(dir) || ignored(tidyPath(`${dir}/main.tf`)))) all.push(`!${dir}`);
    else if (!wanted.has(dir) && !ignored(dir)) all.push(dir);
  }
  return all;
}

/** The stacks that `planlock validate` would refuse, each with the reason. Of those that share a state, the first stays. */
function invalidStacks(stacks: readonly Named[], { scan, graph, faults }: ScannedTree): Map<Draft, Problem> {
  const found = new Map<Draft, Problem>();
  const firsts = new Map<string, Draft>();
  for (const { id, draft } of stacks) {
    const identity = scan.at(id)?.state;
    const state = identity?.shared ?? identity?.id ?? id;
    const first = firsts.get(state);
    if (first === undefined) firsts.set(state, draft);
    else {
      const remedy = "Add it by hand, with the `backend` or `workspace` that tells the two apart.";
      found.set(draft, { summary: `As far as can be told, it has the same state as ${first.label}.`, remedy });
    }
  }
  if (found.size > 0) return found;
  const byId = new Map(stacks.map(({ id, draft }) => [id, draft]));
  for (const { roots, problem } of faults) {
    const { summary, remedy, file } = problem();
    const where = file === undefined || file === "planlock.yml" ? "" : `In ${shown(file)}: `;
    // One stack less may be enough to break a cycle, and most likely the one that has the most edges in it.
    const inside = (root: Root): number => graph.edges(root).filter(({ to }) => roots.includes(to)).length;
    const [draft] = roots
      .toSorted((a, b) => inside(b) - inside(a) || (a.id < b.id ? -1 : 1))
      .flatMap(({ id }) => byId.get(id) ?? []);
    if (draft !== undefined) found.set(draft, { summary: where + summary, remedy: `${remedy} Then import again.` });
  }
  return found;
}

function reportTopLevel(file: AtlantisFile, report: Report): void {
  report.unreadKeys([], file, READ_KEYS.file);
  report.unreadKeys(["autodiscover"], file.autodiscover, READ_KEYS.autodiscover);
  const used = new Set(file.projects?.map(({ workflow }) => workflow));
  for (const name of Object.keys(file.workflows ?? {}).filter((each) => !used.has(each))) {
    report.add(["workflows", name], `The workflow ${shown(name)} is not carried over.`, "No project names it.");
  }
}

function reportAbsent(stacks: readonly Named[], { scan }: ScannedTree, report: Report): void {
  const absent = stacks.filter(({ id }) => scan.at(id) === undefined);
  if (absent.length > 0 && absent.length === stacks.length) {
    const summary =
      "No project's directory is here, so no `env/<workspace>.tfvars` or backend file could be looked for.";
    return report.add(["projects"], summary, "Run the import in a checkout of the repository.");
  }
  for (const { draft } of absent) {
    const summary = `${shown(draft.dir)} holds no root module or Terragrunt unit, so its entry makes no stack.`;
    report.add([...draft.place, "dir"], summary, "Correct its `path`, or remove the entry.");
  }
}

/**
 * The planlock.yml for an atlantis.yaml and the tree that it is for. The result has passed the checks of
 * `planlock validate` against that tree: what would fail them is left out and reported, or else there is no result.
 */
export async function convert(
  file: AtlantisFile,
  tree: Tree,
  context: Context,
  report: Report,
): Promise<Checked<string>> {
  const discovering = isDiscovering(file);
  const patterns = ignorePaths(file, report);
  const withoutConfig = await tryConfig("", tree, context);
  if (!withoutConfig.ok) return withoutConfig;
  const { codebase, roots } = withoutConfig.value.scan;
  const listed = listedDrafts(file, codebase, report);
  let drafts = [...listed, ...discoveredDrafts(file, listed, withoutConfig.value.scan, report)];
  for (const draft of drafts) await fillDraft(draft, { file, codebase, context });
  reportTopLevel(file, report);

  const onDisk = new Set(configuredDirectories(codebase));
  const unwanted = new Set<string>();
  const leftOut: string[] = [];
  const fixed = {
    autodiscover: discovering,
    whenModified: discovering ? DISCOVERED_WHEN_MODIFIED : DEFAULT_WHEN_MODIFIED,
    globs: globsForNewDirectories(file, listed, report),
    found: new Set(discovering ? roots.map(({ path }) => path) : []),
    leftOut,
  };
  // Leaving a stack out can turn its modules into stacks, so this goes round until nothing more is left out.
  for (;;) {
    const stacks = nameStacks(drafts);
    const outline: Outline = { ...fixed, stacks, ignore: ignoreList(patterns, unwanted, drafts), dependsOn: new Map() };
    const trial = await tryConfig(render(outline), tree, context);
    if (!trial.ok) return trial;
    const wanted = new Set(drafts.map(({ dir }) => dir));
    const strays = trial.value.scan.roots.filter(
      ({ path }) => onDisk.has(path) && !wanted.has(path) && !unwanted.has(path),
    );
    for (const { path } of strays) unwanted.add(path);
    if (strays.length > 0) continue;
    const faulty = invalidStacks(stacks, trial.value);
    for (const [draft, { summary, remedy }] of faulty) {
      leftOut.push(`${draft.label} is left out, so a change to it can merge unplanned. ${summary}`);
      report.add(draft.place, leftOut.at(-1) ?? "", remedy);
    }
    drafts = drafts.filter((draft) => !faulty.has(draft));
    if (faulty.size > 0) continue;

    reportAbsent(stacks, trial.value, report);
    if (unwanted.size > 0) {
      const summary = `No project is in ${some([...unwanted])}, where Planlock would find a stack, so that is under \`ignore\`.`;
      report.add([], summary, "Take a directory out of `ignore` to have it planned.");
    }
    return checked(render({ ...outline, dependsOn: orderOf(stacks, trial.value.graph) }), tree, context);
  }
}

async function checked(config: string, tree: Tree, context: Context): Promise<Checked<string>> {
  const trial = await tryConfig(config, tree, context);
  if (!trial.ok) return trial;
  const problems = [...trial.value.faults, ...runRefusals(trial.value)];
  return problems.length > 0 ? refusalFor(problems) : { ok: true, value: config };
}
