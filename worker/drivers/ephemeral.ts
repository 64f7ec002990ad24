import { lstat, mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { supports, type Version } from "../engines/binary.ts";
import { unlessMissing } from "../faults.ts";
import type { RunPaths } from "../workspace/run-paths.ts";
import { readInside, writeForRun } from "../workspace/untrusted.ts";
import { canonicalJson } from "./exact-json.ts";
import type { PlanJson } from "./plan-json.ts";

/** Among the modules, where the bundle carries it and no configuration sees it. No module can have this name. */
const NOTE = "+ephemeral.json";
const Note = z.object({ v: z.literal(1), variables: z.array(z.string()) });

/** OpenTofu marks them. Terraform only leaves their values out, showing the default where there is one. */
export function ephemeralVariables(plan: PlanJson, version: Version): string[] {
  if (!supports(version, "ephemeralVariables")) return [];
  return Object.entries(plan.configuration?.root_module?.variables ?? {})
    .filter(([name, declared]) => {
      if (version.product === "tofu") return declared.ephemeral === true;
      const planned = plan.variables[name];
      return planned === undefined || canonicalJson(planned.value) === canonicalJson(declared.default);
    })
    .map(([name]) => name);
}

/** The apply needs the names before its `init`, which is before it can read the plan file. This replaces any note that the plan's own code wrote. */
export async function noteEphemeral(paths: RunPaths, variables: readonly string[]): Promise<void> {
  const file = join(paths.modules, NOTE);
  if (!(await unlessMissing(lstat(paths.modules)))?.isDirectory()) {
    await rm(paths.modules, { force: true });
    await mkdir(paths.modules);
  }
  await rm(file, { recursive: true, force: true });
  await writeForRun(file, JSON.stringify({ v: 1, variables }));
}

export async function notedEphemeral(paths: RunPaths): Promise<string[]> {
  const note = await readInside(paths.data, join(paths.modules, NOTE), 2 ** 20);
  return note === undefined ? [] : Note.parse(JSON.parse(note)).variables;
}
