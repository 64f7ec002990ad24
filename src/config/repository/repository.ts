import { z } from "zod";
import { flag, list, text } from "../../domain/settings/values.ts";
import type { Checked } from "../../domain/text/problem.ts";
import { pattern } from "../yaml/fields.ts";
import { parseYaml } from "../yaml/yaml.ts";
import { checkEntry, checkPlaceholders } from "./cross-checks.ts";
import { freezes } from "./freeze-fields.ts";
import { checkWaves } from "./waves.ts";

import { key, StackKeys } from "./stack-keys.ts";

export const CONFIG_FILES = ["planlock.yml", "planlock.yaml"] as const;

export const entryKeys = {
  path: pattern(text)
    .refine((path) => !path.startsWith("!"), "Remove the `!`, and override the settings in a later entry.")
    .meta({
      description: "A directory from the repository root, `dir@target`, or a glob.",
    }),
};

export const fileKeys = {
  version: key(
    z.preprocess(
      (value) => (value === "1" || value === "1.0" ? 1 : value),
      z.literal(1, "Set it to `1`, the only version that this Planlock reads."),
    ),
    "`1`",
    "The version of this format.",
  ),
  ignore: key(list(pattern(text)), "none", "Directories and globs that hold no stacks. `!` makes an exception."),
  autodiscover: key(flag, "`true`", "With `false`, only directories matching a `stacks[].path` are stacks."),
  stacks: key(
    list(z.strictObject({ ...entryKeys, ...StackKeys.shape }).superRefine(checkEntry)),
    "none",
    "Rules and settings for each `path`.",
  ),
  freezes: key(freezes, "none", "[Times](#freezes) when nothing is applied."),
};

export const RepositoryConfig = z
  .strictObject({ ...fileKeys, ...StackKeys.shape })
  .superRefine(checkEntry)
  .superRefine(checkPlaceholders)
  .superRefine(checkWaves);
export type RepositoryConfig = z.infer<typeof RepositoryConfig>;

export function parseConfig(bytes: Buffer | string, file: string): Checked<RepositoryConfig> {
  return parseYaml(bytes, file, RepositoryConfig);
}
