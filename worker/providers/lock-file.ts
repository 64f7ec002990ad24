import { join } from "node:path";
import { LOCK_FILE, lockEntries, MAX_LOCK_FILE_BYTES } from "../../src/discovery/settings/lock-file.ts";
import { THIS_PLATFORM } from "../downloads/binaries.ts";
import type { RunPaths } from "../run-directory/run-paths.ts";
import { readInside } from "../run-directory/untrusted.ts";

export const PLATFORM = `${THIS_PLATFORM.os}_${THIS_PLATFORM.arch}`;

/** Null when the directory has none. */
export async function readLock(tree: string, directory: string): Promise<string | null> {
  return (await readInside(tree, join(directory, LOCK_FILE), MAX_LOCK_FILE_BYTES)) ?? null;
}

/** `place` is `HOST/NAMESPACE/TYPE/VERSION/PLATFORM`, as under the binary's own `providers`. */
export async function lockedProviders(
  { tree }: RunPaths,
  stackPath: string,
): Promise<{ place: string; hashes: string[] }[]> {
  const entries = lockEntries((await readLock(tree, join(tree, stackPath))) ?? "");
  const providers = entries.map(({ source, version, hashes }) => ({ place: join(source, version, PLATFORM), hashes }));
  return [...new Map(providers.map((provider) => [provider.place, provider])).values()];
}
