import { z } from "zod";
import { asSeen, onDisk, type RunPaths } from "../../run-directory/run-paths.ts";
import { readNote, writeNote } from "../plan/apply-notes.ts";
import { Used } from "./dependencies/mocks.ts";
import { PlanVariables } from "./supervisor/protocol.ts";

const PlanNote = z.object({
  v: z.literal(1),
  directory: z.string(),
  variables: PlanVariables,
  inputs: z.record(z.string(), z.string()),
  used: z.array(Used),
  /** The commands that an `exclude` block or a filter could skip the unit for. Release 0.1.0 wrote neither this nor `redirected`. */
  actions: z.array(z.string()).default(["apply"]),
  /** Whether the plan replaced a download directory outside the checkout. */
  redirected: z.boolean().default(false),
});
type PlanNote = z.infer<typeof PlanNote>;

function withDirectories(note: PlanNote, change: (path: string) => string): PlanNote {
  const used = note.used.map((one) => ({ ...one, directory: change(one.directory) }));
  return { ...note, directory: change(note.directory), used };
}

export function notePlan(paths: RunPaths, note: Omit<PlanNote, "v">): void {
  const seen = withDirectories({ v: 1, ...note }, (path) => asSeen(paths, path));
  writeNote(paths, "terragrunt", seen);
}

export async function notedPlan(paths: RunPaths): Promise<PlanNote | undefined> {
  const note = PlanNote.safeParse(await readNote(paths, "terragrunt")).data;
  return note && withDirectories(note, (path) => onDisk(paths, path));
}
