import { z } from "zod";
import { exactVersion, isStandard } from "../../../src/config/repository/binaries.ts";
import type { Settings } from "../../../src/domain/stacks/stack.ts";
import type { RunPaths } from "../../run-directory/run-paths.ts";
import { readNote, writeNote } from "../plan/apply-notes.ts";

const Release = z.string().refine((text) => exactVersion(text) === text);

const Note = z.object({
  v: z.literal(1),
  binary: z.enum(["tofu", "terraform"]).optional(),
  binaryVersion: Release.optional(),
  terragruntVersion: Release.optional(),
});

/** Notes the releases that this plan ran with. A `binary` that is a path has no release to choose, and is left out. */
export function notePrograms(paths: RunPaths, { binary, binaryVersion, terragruntVersion }: Settings): void {
  const chosen = isStandard(binary) ? { binary, binaryVersion } : {};
  writeNote(paths, "programs", { v: 1, ...chosen, terragruntVersion });
}

/** Settings that leave an apply no choice: it gets the plan's programs, whatever has been released since. */
export async function asPlanned(settings: Settings, paths: RunPaths): Promise<Settings> {
  const note = Note.safeParse(await readNote(paths, "programs")).data;
  if (note === undefined) return settings;
  const { binary, binaryVersion, terragruntVersion } = note;
  const chosen = binary !== undefined && isStandard(settings.binary) && { binary, binaryVersion };
  const decided = { binaryFrom: undefined, requiredVersions: undefined, versionFloors: undefined };
  return { ...settings, ...chosen, terragruntVersion, ...decided };
}
