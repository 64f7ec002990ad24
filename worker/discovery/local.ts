import { DEFAULT_LIMITS } from "../../src/config/allowlist.ts";
import { rulesOf } from "../../src/config/resolve.ts";
import type { Checked, Problem } from "../../src/core/problem.ts";
import type { Rules, Settings } from "../../src/core/stack.ts";
import { readConfig } from "./config-file.ts";
import { conflictsInFile } from "./conflicts.ts";
import { Sources } from "./sources.ts";
import { Authority, type Context, type Survey } from "./survey.ts";
import { openWorkingDirectory, type WorkingDirectory } from "./working-directory.ts";

export interface LocalStacks {
  root: string;
  /** Tracked, or untracked and not ignored, from the root. */
  files: string[];
  stacks: { id: string; path: string; settings: Settings; rules: Rules }[];
}

export interface LocalSurvey {
  directory: WorkingDirectory;
  survey: Survey;
  /** The name of its planlock.yml, if it has one. */
  file: string | null;
}

/** Stands for `{owner}` and `{repo}` where no remote gives them. */
const UNNAMED = "planlock-unnamed-remote";

const NO_REMOTE: Problem = {
  summary: "The settings use `{owner}` or `{repo}`, and no `origin` remote says what they are.",
  remedy: "Add one with `git remote add origin URL`.",
};

export async function localContext({ git }: WorkingDirectory): Promise<Context> {
  const url = (await git?.attempt(["remote", "get-url", "origin"]))?.stdout.toString().trim() ?? "";
  const [, owner = UNNAMED, repo = UNNAMED] = /([^/:]+)\/([^/]+?)(?:\.git)?\/*$/.exec(url) ?? [];
  return { owner, repo, sources: new Sources() };
}

/** The working directory as it stands, under its own planlock.yml. */
export async function surveyLocally(cwd: string): Promise<Checked<LocalSurvey>> {
  const opened = await openWorkingDirectory(cwd);
  if (!opened.ok) return opened;
  const directory = opened.value;
  const { file, config } = await readConfig(directory.tree);
  if (!config.ok) return config;
  const authority = await Authority.of(directory.tree, config.value, DEFAULT_LIMITS, await localContext(directory));
  const survey = authority.ok ? await authority.value.survey(directory.tree) : authority;
  if (!survey.ok) return survey;
  const problems = file === null ? [] : conflictsInFile(survey.value, file);
  return problems.length > 0 ? { ok: false, problems } : { ok: true, value: { directory, survey: survey.value, file } };
}

/** Every stack of the repository that `cwd` is in. */
export async function localStacks(cwd: string): Promise<Checked<LocalStacks>> {
  const local = await surveyLocally(cwd);
  if (!local.ok) return local;
  const { directory, survey } = local.value;
  const stacks = survey.roots.map(({ path, settings }) => ({
    id: path,
    path,
    settings,
    rules: rulesOf(survey.own.keysFor(path), DEFAULT_LIMITS),
  }));
  if (JSON.stringify(stacks).includes(UNNAMED)) return { ok: false, problems: [NO_REMOTE] };
  const files = [...directory.tree.entries].filter(([, entry]) => entry.kind !== "submodule").map(([path]) => path);
  return { ok: true, value: { root: directory.root, files, stacks } };
}
