import { lstatSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { RunPaths } from "../../run-directory/run-paths.ts";
import { readInside, writeForRun } from "../../run-directory/untrusted.ts";

const MAX_NOTE_BYTES = 64 * 2 ** 20;

/** The bundle carries this directory, and no configuration reads it. A version 1 bundle has modules there, none with a `+`. */
function noteFile(paths: RunPaths, name: string): string {
  return join(paths.modules, `+${name}.json`);
}

/** Passes a fact from a plan to its apply. It replaces any note that the plan's own code wrote. */
export function writeNote(paths: RunPaths, name: string, note: object): void {
  if (!lstatSync(paths.modules, { throwIfNoEntry: false })?.isDirectory()) {
    rmSync(paths.modules, { force: true });
    mkdirSync(paths.modules);
  }
  rmSync(noteFile(paths, name), { recursive: true, force: true });
  writeForRun(noteFile(paths, name), JSON.stringify(note));
}

export async function readNote(paths: RunPaths, name: string): Promise<unknown> {
  const text = await readInside(paths.data, noteFile(paths, name), MAX_NOTE_BYTES);
  return text === undefined ? undefined : JSON.parse(text);
}
