import { z } from "zod";
import type { RunPaths } from "../../workspace/run-paths.ts";
import { readNote, writeNote } from "../note.ts";
import { Used } from "./mocks.ts";
import { PlanVariables } from "./orders.ts";

const PlanNote = z.object({
  v: z.literal(1),
  directory: z.string(),
  variables: PlanVariables,
  inputs: z.record(z.string(), z.string()),
  used: z.array(Used),
});
export type PlanNote = z.infer<typeof PlanNote>;

export function notePlan(paths: RunPaths, note: Omit<PlanNote, "v">): Promise<void> {
  return writeNote(paths, "terragrunt", { v: 1, ...note });
}

export async function notedPlan(paths: RunPaths): Promise<PlanNote | undefined> {
  return PlanNote.safeParse(await readNote(paths, "terragrunt")).data;
}
