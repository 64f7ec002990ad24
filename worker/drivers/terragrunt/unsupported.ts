import { relative } from "node:path";
import type { Problem } from "../../../src/core/problem.ts";
import type { Settings } from "../../../src/core/stack.ts";
import { blocksIn, type Survey } from "./survey.ts";

const UNSUPPORTED: Readonly<Record<string, Problem>> = {
  engine: {
    summary:
      "The unit has an `engine` block that only running Terragrunt shows, so it cannot be held to the default branch's.",
    remedy: "Spell out the `path` of the `include` that brings it, or move it to `engine` in planlock.yml.",
  },
  download_dir: {
    summary: "The unit sets `download_dir`, so the source that is planned could not be kept with the plan.",
    remedy: "Remove the setting. On your own machine, `TG_DOWNLOAD_DIR` does the same.",
  },
};

export function unsupportedIn({ configurations }: Survey, tree: string, settings: Settings): Problem[] {
  const merged = configurations.filter(({ role }) => role !== "read");
  return Object.entries(UNSUPPORTED).flatMap(([name, problem]) => {
    if (name === "engine" && settings.engineBlockJudged) return [];
    const holder = merged.find((configuration) => blocksIn(configuration, name).length > 0);
    return holder === undefined ? [] : [{ ...problem, file: relative(tree, holder.file) }];
  });
}
