import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { z } from "zod";
import { onDisk } from "../../run-directory/run-paths.ts";
import { readInside } from "../../run-directory/untrusted.ts";
import { MAX_JSON_BYTES } from "../commands/commands.ts";
import type { Variables } from "../site.ts";
import type { Launcher } from "./launcher.ts";

export interface Evaluation {
  launcher: Launcher;
  /** What the plan read. */
  dependencyOutputs: Variables;
  access: Variables;
  signal: AbortSignal;
}

async function renderOnce<T>(
  shape: z.ZodType<T>,
  file: string,
  { launcher, dependencyOutputs, access, signal }: Evaluation,
): Promise<T | undefined> {
  const { paths } = launcher;
  const out = join(paths.data, "rendered.json");
  await rm(out, { recursive: true, force: true });
  const args = ["render", "--json", "--write", `--out=${out}`, `--config=${file}`];
  await launcher.run({ args, directory: launcher.pathOf(dirname(file)), dependencyOutputs, access }, signal);
  // Terragrunt also exits with 0 after a panic.
  const text = await readInside(paths.data, out, MAX_JSON_BYTES);
  return text === undefined ? undefined : shape.safeParse(JSON.parse(onDisk(paths, text))).data;
}

/**
 * A configuration file as Terragrunt evaluates it. `render` merges in no mocks that are allowed only to `plan`, but
 * takes them all for a dependency without outputs.
 */
export async function render<T>(shape: z.ZodType<T>, file: string, evaluation: Evaluation): Promise<T | undefined> {
  return (
    (await renderOnce(shape, file, evaluation)) ?? renderOnce(shape, file, { ...evaluation, dependencyOutputs: {} })
  );
}
