import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { RunPaths } from "../workspace/run-paths.ts";
import { readPlainFile, resolveInside } from "../workspace/untrusted.ts";

/** Where the binary saves a state that the backend would not take. */
function erroredStateFile({ tree }: RunPaths, stackPath: string): string | undefined {
  const directory = resolveInside(tree, join(tree, stackPath), "directory");
  return directory && join(directory, "errored.tfstate");
}

/** One that was committed would pass for this apply's, or keep the binary from writing its own. */
export async function clearErroredState(paths: RunPaths, stackPath: string): Promise<void> {
  const file = erroredStateFile(paths, stackPath);
  if (file !== undefined) await rm(file, { recursive: true, force: true });
}

export async function readErroredState(paths: RunPaths, stackPath: string): Promise<Buffer | undefined> {
  const file = erroredStateFile(paths, stackPath);
  return file === undefined ? undefined : readPlainFile(file, Infinity);
}
