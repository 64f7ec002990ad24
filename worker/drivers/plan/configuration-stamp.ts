import { lstat, readdir } from "node:fs/promises";
import { join } from "node:path";
import { refusal } from "../../../src/domain/text/problem.ts";
import { resolveInside } from "../../run-directory/untrusted.ts";

const CONFIGURATION = /\.(tf|tofu|tfvars)(\.json)?$|^\.terraform\.lock\.hcl$/;

export const REWRITTEN = refusal(
  "The plan changed the stack's own configuration, variable files or lock file, so it is not of the code under review.",
  "Commit those files as they should be, rather than writing them while planning.",
);

/**
 * Differs after any write to what the apply's `init` reads in the stack's directory: its backend, the providers that
 * it locks, and its variables. A program can set a file's mtime back, but not its ctime.
 */
export async function configurationStamp(
  tree: string,
  stackPath: string,
  givenFiles: readonly string[],
): Promise<string> {
  const directory = resolveInside(tree, join(tree, stackPath), "directory");
  if (directory === undefined) return "";
  const names = (await readdir(directory)).filter((name) => CONFIGURATION.test(name)).sort();
  return stampOfFiles(tree, [
    ...names.map((name) => join(directory, name)),
    ...givenFiles.map((file) => join(tree, file)),
  ]);
}

export async function stampOfFiles(tree: string, files: readonly string[]): Promise<string> {
  const stamps = files.map(async (file) => {
    const real = resolveInside(tree, file, "file");
    const found = real === undefined ? undefined : await lstat(real, { bigint: true });
    return [file, real, found?.ino, found?.size, found?.ctimeNs].join();
  });
  return (await Promise.all(stamps)).join("\n");
}
