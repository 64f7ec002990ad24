import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { z } from "zod";
import { onDisk } from "../../run-directory/run-paths.ts";
import { readInside } from "../../run-directory/untrusted.ts";
import { MAX_JSON_BYTES } from "../commands/commands.ts";
import type { Variables } from "../site.ts";
import type { Launcher } from "./launcher.ts";

/**
 * A configuration file as Terragrunt evaluates it, given the outputs that the plan read. `render` merges in no mocks that
 * are allowed only to `plan`, but takes them all for a dependency without outputs, so a second try gives it none.
 */
export async function render<T>(
  shape: z.ZodType<T>,
  file: string,
  launcher: Launcher,
  outputs: Variables = {},
): Promise<T | undefined> {
  const { paths } = launcher;
  const out = join(paths.data, "rendered.json");
  const args = ["render", "--json", "--write", `--out=${out}`, `--config=${file}`];
  for (const dependencyOutputs of [outputs, {}]) {
    await rm(out, { recursive: true, force: true });
    await launcher.run({ args, directory: launcher.pathOf(dirname(file)), dependencyOutputs });
    // Terragrunt also exits with 0 after a panic.
    const text = await readInside(paths.data, out, MAX_JSON_BYTES);
    const rendered = text === undefined ? undefined : shape.safeParse(JSON.parse(onDisk(paths, text))).data;
    if (rendered !== undefined) return rendered;
  }
  return undefined;
}
