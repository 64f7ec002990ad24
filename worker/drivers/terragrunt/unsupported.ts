import { relative } from "node:path";
import type { Settings } from "../../../src/domain/stacks/stack.ts";
import type { Problem } from "../../../src/domain/text/problem.ts";
import { code } from "../../../src/domain/text/text.ts";
import { SELECTING, WITHHELD } from "./launcher.ts";
import { holderOf, type UnitFiles } from "./unit-files.ts";

const ENGINE: Problem = {
  summary:
    "The unit has an `engine` block that only running Terragrunt shows, so it cannot be held to the default branch's.",
  remedy: "Spell out the `path` of the `include` that brings it, or move it to `engine` in planlock.yml.",
};

/** Withholding these changes no plan, and `TG_DOWNLOAD_DIR` and `TG_NO_FILTERS_FILE` are passed on. */
const HARMLESS =
  /^TG_(DOWNLOAD_DIR|NO_FILTERS_FILE)$|^(TG|TERRAGRUNT)_(LOG|TELEMETRY|PROVIDER_CACHE|BACKEND|DEPENDENCY_FETCH|DEBUG|INPUTS_DEBUG|SOURCE_UPDATE|TFPATH)(_|$)/;

export function unsupportedBlocks(files: UnitFiles, tree: string, { engineBlockJudged }: Settings): Problem[] {
  const holder = engineBlockJudged ? undefined : holderOf(files, "engine");
  return holder === undefined ? [] : [{ ...ENGINE, file: relative(tree, holder.file) }];
}

/** The stack's variables that Terragrunt is not given, and that would have changed what it does. */
export function unsupportedVariables({ envValues = {}, env, planEnv, applyEnv }: Settings): Problem[] {
  const selecting = Object.keys({ ...envValues, ...env, ...planEnv, ...applyEnv }).filter((name) =>
    SELECTING.test(name),
  );
  const unsupported = Object.keys(envValues).filter((name) => WITHHELD.test(name) && !HARMLESS.test(name));
  return [
    ...selecting.map((name) => ({
      summary: `The stack sets ${code(name)}, which chooses units from wherever \`run --all\` starts. Planlock cannot know that directory.`,
      remedy: "Remove it from planlock.yml, and put the filters in a `.terragrunt-filters` file in that directory.",
    })),
    ...unsupported.map((name) => ({
      summary: `\`env_values\` sets ${code(name)}, with which Terragrunt would not simply plan this unit from its own files.`,
      remedy: "Remove it from planlock.yml, and put the setting in the unit's configuration.",
    })),
  ];
}
