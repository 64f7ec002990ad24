import { lstat, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { unlessMissing } from "../faults.ts";
import type { RunPaths } from "../workspace/run-paths.ts";

/** Where the binary saves a state that the backend would not take. */
function erroredStateFile(paths: RunPaths, stackPath: string): string {
  return join(paths.tree, stackPath, "errored.tfstate");
}

/** One that was committed would pass for this apply's, or keep the binary from writing its own. */
export async function clearErroredState(paths: RunPaths, stackPath: string): Promise<void> {
  await rm(erroredStateFile(paths, stackPath), { recursive: true, force: true });
}

export async function readErroredState(paths: RunPaths, stackPath: string): Promise<Buffer | undefined> {
  const file = erroredStateFile(paths, stackPath);
  return (await unlessMissing(lstat(file)))?.isFile() ? readFile(file) : undefined;
}
