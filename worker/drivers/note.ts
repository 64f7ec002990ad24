import { lstat, mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { unlessMissing } from "../faults.ts";
import type { RunPaths } from "../workspace/run-paths.ts";
import { readInside, writeForRun } from "../workspace/untrusted.ts";

const MAX_NOTE_BYTES = 64 * 2 ** 20;

/** Where the bundle carries it and no configuration sees it. A version 1 bundle has modules there, never so named. */
function noteFile(paths: RunPaths, name: string): string {
  return join(paths.modules, `+${name}.json`);
}

/** From a plan to its apply. It replaces any note that the plan's own code wrote. */
export async function writeNote(paths: RunPaths, name: string, note: object): Promise<void> {
  if (!(await unlessMissing(lstat(paths.modules)))?.isDirectory()) {
    await rm(paths.modules, { force: true });
    await mkdir(paths.modules);
  }
  await rm(noteFile(paths, name), { recursive: true, force: true });
  await writeForRun(noteFile(paths, name), JSON.stringify(note));
}

export async function readNote(paths: RunPaths, name: string): Promise<unknown> {
  const text = await readInside(paths.data, noteFile(paths, name), MAX_NOTE_BYTES);
  return text === undefined ? undefined : JSON.parse(text);
}
