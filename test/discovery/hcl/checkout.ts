import { mkdir, mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { onTestFinished } from "vitest";
import { Codebase } from "../../../src/discovery/modules/codebase.ts";
import { Sources } from "../../../src/discovery/modules/sources.ts";
import { treeOf } from "../change.ts";

const REPO = "my-infra";

/** The files on disk, for the bare tool. */
export async function checkOut(files: Record<string, string>): Promise<string> {
  const parent = await realpath(await mkdtemp(join(tmpdir(), "planlock-hcl-")));
  onTestFinished(() => rm(parent, { recursive: true }));
  const root = join(parent, REPO);
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await writeFile(join(root, path), text);
  }
  await execa("git", ["init", "-q"], { cwd: root });
  return root;
}

/** The same files, for discovery. */
export async function codebaseOf(files: Record<string, string>): Promise<Codebase> {
  const loaded = await Codebase.of(treeOf(files), () => false, { sources: new Sources(), checkout: REPO });
  if (!loaded.ok) throw new Error(JSON.stringify(loaded.problems));
  return loaded.value;
}
