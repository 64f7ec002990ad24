import { relative } from "node:path";
import type { Problem } from "../../../src/core/problem.ts";
import type { Settings } from "../../../src/core/stack.ts";
import { code } from "../../../src/core/text.ts";
import { WITHHELD } from "./launcher.ts";
import { holderOf, type Survey } from "./survey.ts";

const ENGINE: Problem = {
  summary:
    "The unit has an `engine` block that only running Terragrunt shows, so it cannot be held to the default branch's.",
  remedy: "Spell out the `path` of the `include` that brings it, or move it to `engine` in planlock.yml.",
};

/** Withholding these changes no plan, and `TG_DOWNLOAD_DIR` is passed on. */
const HARMLESS =
  /^TG_DOWNLOAD_DIR$|^(TG|TERRAGRUNT)_(LOG|TELEMETRY|PROVIDER_CACHE|BACKEND|DEPENDENCY_FETCH|DEBUG|INPUTS_DEBUG|SOURCE_UPDATE|TFPATH)(_|$)/;

export function unsupportedIn(
  survey: Survey,
  tree: string,
  { engineBlockJudged, envValues = {} }: Settings,
): Problem[] {
  const holder = engineBlockJudged ? undefined : holderOf(survey, "engine");
  const steering = Object.keys(envValues).filter((name) => WITHHELD.test(name) && !HARMLESS.test(name));
  return [
    ...(holder === undefined ? [] : [{ ...ENGINE, file: relative(tree, holder.file) }]),
    ...steering.map((name) => ({
      summary: `\`env_values\` sets ${code(name)}, with which Terragrunt would not simply plan this unit from its own files.`,
      remedy: "Remove it from planlock.yml, and put the setting in the unit's configuration.",
    })),
  ];
}
