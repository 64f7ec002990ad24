import { existsSync } from "node:fs";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { lock } from "proper-lockfile";

/**
 * A conda environment embeds its own path, so an entry cannot be built elsewhere and renamed into place. It counts
 * only once this file exists beside it. The name carries the version of the cache's layout.
 */
function marker(directory: string): string {
  return `${directory}.complete-v1`;
}

/** What `fill` returned when the entry was completed. */
export async function completedEntry(directory: string): Promise<string | undefined> {
  const result = await readFile(marker(directory), "utf8").catch(() => "");
  return result.endsWith("\n") && existsSync(result.trimEnd()) ? result.trimEnd() : undefined;
}

/**
 * Has `fill` create `directory`, unless another process does so first. `fill` returns the path in it that callers
 * want. Whatever an interrupted attempt left is removed.
 */
export async function fillEntry(
  directory: string,
  isUsable: (result: string) => Promise<boolean>,
  fill: () => Promise<string>,
): Promise<string> {
  await mkdir(dirname(directory), { recursive: true });
  const release = await lock(directory, {
    realpath: false,
    stale: 30_000,
    retries: { retries: 7200, factor: 1, minTimeout: 250 },
  });
  try {
    const completed = await completedEntry(directory);
    if (completed !== undefined && (await isUsable(completed))) return completed;
    await rm(marker(directory), { force: true });
    await rm(directory, { recursive: true, force: true });
    const result = await fill();
    if (!(await isUsable(result))) throw new Error("what it installed does not work");
    await writeFile(marker(directory), `${result}\n`);
    return result;
  } finally {
    await release();
  }
}
