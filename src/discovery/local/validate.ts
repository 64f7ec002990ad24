import { resolve } from "node:path";
import { parseConfig } from "../../config/repository/repository.ts";
import { readYamlFile } from "../../config/yaml/yaml-file.ts";
import type { Problem, Checked } from "../../domain/text/problem.ts";
import { plural } from "../../domain/text/text.ts";
import { refusalFor } from "../notes/limits.ts";
import { likelyMistakeNotes } from "../notes/rollout-notes.ts";
import { emptyFreezes, unmatchedNotes } from "../notes/unmatched.ts";
import { runRefusals, scanLocally } from "./local.ts";

export interface Verdict {
  summary: string;
  notes: Problem[];
}

export async function validateRepository(cwd: string): Promise<Checked<Verdict>> {
  const local = await scanLocally(cwd);
  if (!local.ok) return local;
  const { file, scan, faults } = local.value;
  if (faults.length > 0) return refusalFor(faults);
  const refused = [...runRefusals(local.value), ...emptyFreezes(scan)];
  if (refused.length > 0) return refusalFor(refused);
  const found = `Found ${plural(scan.roots.length, "stack")}.`;
  if (file === null)
    return { ok: true, value: { summary: `There is no planlock.yml, so the defaults apply. ${found}`, notes: [] } };
  const notes = [...unmatchedNotes(scan, file), ...likelyMistakeNotes(scan, file)];
  return { ok: true, value: { summary: `${file} is valid. ${found}`, notes } };
}

export async function validateFile(file: string, cwd: string): Promise<Checked<Verdict>> {
  const bytes = await readYamlFile(resolve(cwd, file));
  if (bytes === null) {
    const remedy = "Give the path of a planlock.yml, or none to check this repository's.";
    return { ok: false, problems: [{ summary: "The file cannot be read.", remedy, file }] };
  }
  const parsed = parseConfig(bytes, file);
  return parsed.ok ? { ok: true, value: { summary: `${file} is valid.`, notes: [] } } : parsed;
}
