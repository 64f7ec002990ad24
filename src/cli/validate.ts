import { resolve } from "node:path";
import { runRefusals, scanLocally } from "../discovery/local/local.ts";
import { emptyFreezes, unmatchedNotes } from "../discovery/notes/unmatched.ts";
import { likelyMistakeNotes } from "../discovery/notes/rollout-notes.ts";
import { refusalFor } from "../discovery/notes/limits.ts";
import { parseConfig } from "../config/repository/repository.ts";
import type { Checked } from "../domain/text/problem.ts";
import { plural, printable } from "../domain/text/text.ts";
import { printNotes, printProblems } from "./problems.ts";
import { readYamlFile } from "../config/yaml/yaml-file.ts";

export async function runValidate({ file, cwd }: { file?: string; cwd: string }): Promise<number> {
  const verdict = file === undefined ? await validateRepository(cwd) : await validateFile(file, cwd);
  if (verdict.ok) process.stdout.write(`${printable(verdict.value)}\n`);
  else printProblems(verdict.problems);
  return verdict.ok ? 0 : 1;
}

async function validateRepository(cwd: string): Promise<Checked<string>> {
  const local = await scanLocally(cwd);
  if (!local.ok) return local;
  const { file, scan, faults } = local.value;
  if (faults.length > 0) return refusalFor(faults.map(({ problem }) => problem));
  const refused = [...runRefusals(local.value), ...emptyFreezes(scan)];
  if (refused.length > 0) return refusalFor(refused);
  const found = `Found ${plural(scan.roots.length, "stack")}.`;
  if (file === null) return { ok: true, value: `There is no planlock.yml, so the defaults apply. ${found}` };
  printNotes([...unmatchedNotes(scan, file), ...likelyMistakeNotes(scan, file)]);
  return { ok: true, value: `${file} is valid. ${found}` };
}

async function validateFile(file: string, cwd: string): Promise<Checked<string>> {
  const bytes = await readYamlFile(resolve(cwd, file));
  if (bytes === null) {
    const remedy = "Give the path of a planlock.yml, or none to check this repository's.";
    return { ok: false, problems: [{ summary: "The file cannot be read.", remedy, file }] };
  }
  const parsed = parseConfig(bytes, file);
  return parsed.ok ? { ok: true, value: `${file} is valid.` } : parsed;
}
