import { existsSync } from "node:fs";
import { constants, copyFile, lstat, mkdir, readdir, readlink, symlink, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { type GitSettings, writeGitDirectory } from "../../src/discovery/git/git-directory.ts";
import { gitInSubmodule } from "../../src/discovery/local/local-repository.ts";
import { unlessMissing } from "../faults.ts";

/** The name of the directory that a fresh clone would make, whatever the user has called theirs. */
export async function repositoryNameOf(root: string): Promise<string> {
  const origin = await gitInSubmodule(root).attempt(["remote", "get-url", "origin"]);
  const [, name] = /[/:](?!\.{1,2}(?:\.git)?\/*$)([\w.-]+?)(?:\.git)?\/*$/.exec(origin.stdout.toString().trim()) ?? [];
  return name ?? (basename(root) || "repository");
}

/** Links stay links, as in a checkout. They are made last, so that nothing is written through one. */
export async function copyFiles(
  root: string,
  files: Iterable<string>,
  tree: string,
  signal: AbortSignal,
): Promise<void> {
  const links: string[] = [];
  for (const file of files) {
    if (signal.aborted) return;
    const found = await unlessMissing(lstat(join(root, file)));
    if (found === undefined) continue;
    await mkdir(found.isDirectory() ? join(tree, file) : dirname(join(tree, file)), { recursive: true });
    if (found.isFile()) await copyFile(join(root, file), join(tree, file), constants.COPYFILE_FICLONE);
    if (found.isSymbolicLink()) links.push(file);
  }
  for (const link of links) await symlink(await readlink(join(root, link)), join(tree, link));
}

/**
 * Gives a copy of a working directory git directories of its own, which answer as the user's do. They borrow the
 * user's objects and settings, so nothing that a plan does to them reaches the user's repository.
 */
export async function copyGitDirectories(root: string, submodules: readonly string[], tree: string): Promise<void> {
  // Terragrunt finds the root by its `.git`.
  if (!existsSync(join(root, ".git"))) return writeGitDirectory(join(tree, ".git"), { head: "ref: refs/heads/main" });
  let top: string | undefined;
  for (const path of [".", ...submodules].filter((each) => existsSync(join(root, each, ".git")))) {
    const git = gitInSubmodule(join(root, path));
    const asked = ["--path-format=absolute", "--git-dir", "--git-common-dir", "--git-path", "objects"];
    const [own = "", common = "", objects] = (await git.text(["rev-parse", ...asked])).split("\n");
    top ??= own;
    const inside = relative(top, own);
    const directory = join(tree, ".git", inside === "" || inside.startsWith("modules/") ? inside : `modules/${path}`);
    const workTree = resolve(tree, path);
    const branch = (await git.attempt(["symbolic-ref", "--quiet", "HEAD"])).stdout.toString().trim();
    const settings: GitSettings = [
      ["include.path", join(common, "config")],
      ["core.bare", "false"],
      ["core.fsmonitor", "false"],
      ["core.worktree", relative(directory, workTree)],
    ];
    writeGitDirectory(directory, {
      head: branch === "" ? await git.text(["rev-parse", "HEAD"]) : `ref: ${branch}`,
      objects,
      packedRefs: await git.bytes(["for-each-ref", "--format=%(objectname) %(refname)"]),
      settings,
    });
    await mkdir(join(directory, "info"));
    const indexes = (await readdir(own)).filter((name) => name === "index" || name.startsWith("sharedindex."));
    for (const name of indexes) await copyFile(join(own, name), join(directory, name));
    for (const name of ["shallow", "info/exclude"])
      await unlessMissing(copyFile(join(common, name), join(directory, name)));
    if (path === ".") continue;
    await mkdir(workTree, { recursive: true });
    await writeFile(join(workTree, ".git"), `gitdir: ${relative(workTree, directory)}\n`);
  }
}
