import { z } from "zod";
import { supports, type Version } from "../../engines/binary.ts";
import type { RunPaths } from "../../run-directory/run-paths.ts";
import type { Variables } from "../site.ts";
import { readNote, writeNote } from "./apply-notes.ts";
import { canonicalJson } from "./exact-json.ts";
import type { PlanJson } from "./plan-json.ts";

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

export function noteEphemeral(paths: RunPaths, variables: readonly string[]): void {
  writeNote(paths, "ephemeral", { v: 1, variables });
}

export async function notedEphemeral(paths: RunPaths): Promise<string[]> {
  const note = await readNote(paths, "ephemeral");
  return note === undefined ? [] : Note.parse(note).variables;
}

/**
 * OpenTofu evaluates `encryption` and `backend` from an apply's own inputs, and refuses an input that differs from
 * the plan's, as a rotated secret does. So the apply gets these very values, which the plan file holds anyway.
 */
export async function keptForApply(secretVars: Variables, paths: RunPaths): Promise<Variables> {
  const ephemeral = await notedEphemeral(paths);
  return Object.fromEntries(Object.entries(secretVars).filter(([name]) => !ephemeral.includes(name)));
}
