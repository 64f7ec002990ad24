import { posix } from "node:path";
import type { Limits } from "../../src/core/discovery.ts";
import { noLinks } from "../../src/core/links.ts";
import type { Checked, Problem } from "../../src/core/problem.ts";
import type { Code, Stack } from "../../src/core/stack.ts";
import { code, plural } from "../../src/core/text.ts";
import { readConfig } from "./config-file.ts";
import { conflictsInFile } from "./conflicts.ts";
import { isConfigFile, isMarkdown } from "./input-set.ts";
import { brokenNotes, limitNotes, moveNotes, settingNotes, some, strayNotes, unmatchedNotes } from "./notes.ts";
import { type Change, reasonFor } from "./reason.ts";
import { findRemovals, type Hold } from "./removals.ts";
import { Authority, type Context, type Root } from "./survey.ts";
import { terragruntNotes, terragruntProblems } from "./terragrunt.ts";
import { changedPaths, type Tree } from "./tree.ts";

export interface Question {
  /** The same commit must be given as the same object. */
  rules: Tree;
  base: Tree;
  merged: Tree;
  limits: Limits;
  added: readonly string[];
  held: readonly Hold[];
}

export interface Finding extends Omit<Stack, "code"> {
  from: Code | "base" | "merged";
}

export interface Answer {
  stacks: Finding[];
  known: string[];
  notes: Problem[];
}

const MAX_PROBLEMS = 50;

/** The stacks that a change affects. The worker and the command line both ask here. */
export async function compare(question: Question, context: Context): Promise<Checked<Answer>> {
  const paths = changedPaths(question.base, question.merged);
  const onlyConfig = paths.length > 0 && paths.every(isConfigFile);
  const [trusted, proposed] = [await readConfig(question.rules), await readConfig(question.merged)];
  if (!trusted.config.ok && !onlyConfig) return refuse(trusted.config.problems.map(onDefaultBranch));
  if (!proposed.config.ok) return refuse(proposed.config.problems);
  const file = proposed.file ?? "planlock.yml";
  if (!trusted.config.ok) return repair(question, file);

  const authority = await Authority.of(question.rules, trusted.config.value, question.limits, context);
  if (!authority.ok) return onlyConfig ? repair(question, file) : authority;
  const base = await authority.value.survey(question.base);
  if (!base.ok) return base;
  const merged = await authority.value.survey(question.merged);
  if (!merged.ok) return merged;
  const change = { base: base.value, merged: merged.value, paths };
  const conflicts = paths.some(isConfigFile) ? conflictsInFile(change.merged, file) : [];
  if (conflicts.length > 0) return refuse(conflicts);

  // The first planlock.yml plans nothing by itself: until it is merged, no stack has the settings that it needs.
  const introduces = onlyConfig && trusted.file === null;
  const found = await findStacks(introduces ? { ...change, base: change.merged } : change, question, authority.value);
  if (!found.ok) return refuse(found.problems);
  const { stacks, affected, unclaimed } = found.value;

  const notes = [
    ...(paths.some(isConfigFile) ? await settingNotes(change, authority.value, file) : []),
    ...(paths.some(isConfigFile) || stacks.some((stack) => stack.removed) ? unmatchedNotes(change.merged, file) : []),
    ...moveNotes(change, authority.value, file),
    ...limitNotes(change, affected, authority.value, file),
    ...strayNotes(change, unclaimed),
    ...brokenNotes(change.merged),
    ...terragruntNotes(change.merged),
  ];
  const known = change.merged.roots.map((root) => root.path);
  return { ok: true, value: { stacks, known, notes } };
}

async function findStacks(
  change: Change,
  question: Question,
  authority: Authority,
): Promise<Checked<{ stacks: Finding[]; affected: Root[]; unclaimed: string[] }>> {
  const { base, merged, paths } = change;
  const describe = (root: Root): Omit<Finding, "id" | "digest" | "reason" | "removed" | "from"> => ({
    kind: "module",
    generatedBy: null,
    target: null,
    direct: true,
    links: noLinks(),
    path: root.path,
    state: root.state.id,
    settings: root.settings,
    rules: authority.rulesFor(root, base),
  });
  const edited = new Set(
    paths.filter((path) => !isMarkdown(path) && !isConfigFile(path)).map((path) => posix.dirname(path)),
  );
  const problems = merged.found.modules.flatMap((module) => (edited.has(module.directory) ? module.problems : []));
  const unclaimed = new Set(paths);
  const affected: Root[] = [];
  const stacks: Finding[] = [];

  for (const root of merged.roots) {
    const reason =
      (await reasonFor(root, change)) ??
      (question.held.some((hold) => hold.state === root.state.id) ? "this pull request holds its state" : null) ??
      (question.added.includes(root.path) ? "it was added with `/plan`" : null);
    if (reason === null) continue;
    const inputs = await merged.inputs(root);
    for (const path of inputs.files.keys()) unclaimed.delete(path);
    problems.push(...inputs.problems, ...sharedState(merged.sharing(root.state.id)));
    affected.push(root);
    stacks.push({ ...describe(root), id: root.path, digest: inputs.digest, reason, removed: false, from: "merged" });
  }
  for (const root of base.roots) {
    if (merged.at(root.path) !== undefined && !affected.some(({ path }) => path === root.path)) continue;
    for (const path of (await base.inputs(root)).files.keys())
      if (!merged.tree.entries.has(path)) unclaimed.delete(path);
  }

  const removals = await findRemovals(change, question.held);
  if (!removals.ok) return { ok: false, problems: [...problems, ...removals.problems] };
  for (const { root, ...removal } of removals.value) stacks.push({ ...describe(root), ...removal, removed: true });
  problems.push(...terragruntProblems(change, affected, [...unclaimed]));
  if (problems.length > 0) return { ok: false, problems };
  affected.push(...removals.value.map(({ root }) => root));
  stacks.sort((a, b) => (a.id < b.id ? -1 : 1));
  return { ok: true, value: { stacks, affected, unclaimed: [...unclaimed] } };
}

function sharedState(roots: readonly Root[]): Problem[] {
  if (roots.length < 2) return [];
  return [
    {
      summary: `${some(roots.map((root) => root.path))} share one state, so each would destroy the other's resources.`,
      remedy: "Give each its own backend key or workspace. In planlock.yml, `{stack}` does that for many at once.",
      file: roots.at(-1)?.module.backend?.file,
    },
  ];
}

/** The default branch gives no usable rules, and the change touches nothing else. It must be able to merge. */
function repair({ held }: Question, file: string): Checked<Answer> {
  if (held.length > 0) {
    const summary = `This pull request holds ${some(held.map((hold) => hold.stackId))}, which cannot be planned until planlock.yml is repaired.`;
    return refuse([{ summary, remedy: "Repair the file in a pull request of its own.", file }]);
  }
  const summary = "This repairs the default branch's settings, so nothing is planned.";
  const notes = [{ summary, remedy: "The settings take effect after the merge.", file }];
  return { ok: true, value: { stacks: [], known: [], notes } };
}

function onDefaultBranch(problem: Problem): Problem {
  return {
    ...problem,
    summary: `On the default branch: ${problem.summary}`,
    remedy: `${problem.remedy} Do that in a pull request that changes only ${code(problem.file ?? "planlock.yml")}.`,
  };
}

function refuse(all: readonly Problem[]): Checked<never> {
  const problems = [
    ...new Map(all.map((problem) => [JSON.stringify([problem.file, problem.line, problem.summary]), problem])).values(),
  ];
  const more = problems.splice(MAX_PROBLEMS).length;
  if (more > 0)
    problems.push({ summary: `${plural(more, "more problem")} left out.`, remedy: "Repair those above first." });
  return { ok: false, problems };
}
