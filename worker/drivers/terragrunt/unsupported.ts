import { relative } from "node:path";
import type { Problem } from "../../../src/core/problem.ts";
import { blocksIn, type Survey } from "./survey.ts";

const UNSUPPORTED: Readonly<Record<string, Problem>> = {
  engine: {
    summary: "The unit has an `engine` block, and Planlock would run the binary on its own worker instead.",
    remedy: "Remove the block, or list the unit under `ignore` in planlock.yml on the default branch.",
  },
  download_dir: {
    summary: "The unit sets `download_dir`, so the source that is planned could not be kept with the plan.",
    remedy: "Remove the setting. On your own machine, `TG_DOWNLOAD_DIR` does the same.",
  },
};

export function unsupportedIn({ configurations }: Survey, tree: string): Problem[] {
  const merged = configurations.filter(({ role }) => role !== "read");
  return Object.entries(UNSUPPORTED).flatMap(([name, problem]) => {
    const holder = merged.find((configuration) => blocksIn(configuration, name).length > 0);
    return holder === undefined ? [] : [{ ...problem, file: relative(tree, holder.file) }];
  });
}
