import { type Dirent, existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { dirname, join, posix, relative, sep } from "node:path";
import { CONFIG_FILES } from "../../src/config/repository.ts";
import type { Checked } from "../../src/core/problem.ts";
import { code, shorten } from "../../src/core/text.ts";
import { type Entry, MAX_FILES, TOO_MANY_FILES } from "../workspace/git-objects.ts";
import { Git } from "../workspace/git.ts";
import type { Tree } from "./tree.ts";

export interface WorkingDirectory {
  root: string;
  /** Where the command was run, from the root. */
  here: string;
  /** With the user's own configuration. Null outside a repository. */
  git: Git | null;
  /** Its hashes tell files apart, and mean nothing beside a commit's. */
  tree: Tree;
}

const NEVER_LISTED = new Set([".git", ".terraform", ".terragrunt-cache", "node_modules"]);

/**
 * The root is git's. Outside git, or when git's root has no planlock.yml, it is the nearest directory that has one,
 * such as an example inside another project. That is then no repository of its own.
 */
export async function openWorkingDirectory(cwd: string): Promise<Checked<WorkingDirectory>> {
  const start = realpathSync(cwd);
  const top = await new Git(start, process.env).attempt(["rev-parse", "--show-toplevel"]);
  if (top.exitCode !== 0 && top.exitCode !== undefined && !top.stderr.includes("not a git repository")) {
    const summary = `Git cannot read this repository: ${code(shorten(top.stderr.split("\n")[0] ?? "", 200))}.`;
    return { ok: false, problems: [{ summary, remedy: "Run this in a work tree where `git status` works." }] };
  }
  const gitRoot = top.exitCode === 0 ? realpathSync(top.stdout.toString().replace(/\n$/, "")) : undefined;
  const root =
    gitRoot !== undefined && isConfigured(gitRoot) ? gitRoot : (configured(start, gitRoot) ?? gitRoot ?? start);
  const lister = gitRoot === undefined ? null : new Git(root, process.env);
  const git = root === gitRoot ? lister : null;
  const listed = await lister?.text(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
  const paths = listed?.split("\0").filter(Boolean) ?? walk(root);
  if (paths.length > MAX_FILES) return { ok: false, problems: [TOO_MANY_FILES] };

  const entries = new Map<string, Entry>();
  for (const path of paths.map((name) => name.replace(/\/$/, "")).toSorted()) {
    const entry = entryAt(join(root, path));
    if (entry !== undefined) entries.set(path, entry);
  }
  // A tracked file may have become a directory, or a directory a symlink, since the last commit.
  for (const path of entries.keys()) {
    for (let parent = posix.dirname(path); parent !== "."; parent = posix.dirname(parent)) {
      if (entries.get(parent)?.kind === "symlink") entries.delete(path);
      else entries.delete(parent);
    }
  }
  const contentOf = (path: string): Buffer =>
    entries.get(path)?.kind === "symlink" ? readlinkSync(join(root, path), "buffer") : readFileSync(join(root, path));
  const tree: Tree = { entries, read: (wanted) => Promise.resolve(wanted.map(contentOf)) };
  return { ok: true, value: { root, here: fromRoot(root, start), git, tree } };
}

export function fromRoot(root: string, path: string): string {
  return relative(root, path).split(sep).join("/") || ".";
}

function isConfigured(directory: string): boolean {
  return CONFIG_FILES.some((name) => existsSync(join(directory, name)));
}

function configured(directory: string, last: string | undefined): string | undefined {
  if (isConfigured(directory)) return directory;
  return directory === last || dirname(directory) === directory ? undefined : configured(dirname(directory), last);
}

function entryAt(path: string): Entry | undefined {
  try {
    const stats = lstatSync(path);
    const common = { hash: `disk ${path}`, size: stats.size };
    if (stats.isSymbolicLink()) return { kind: "symlink", ...common };
    if (stats.isDirectory()) return { kind: "submodule", ...common };
    return stats.isFile() ? { kind: stats.mode & 0o100 ? "executable" : "file", ...common } : undefined;
  } catch {
    // Tracked, and deleted since.
    return undefined;
  }
}

/** Stops once it is past the limit. */
function walk(root: string): string[] {
  const files: string[] = [];
  const pending = ["."];
  for (let next = pending.pop(); next !== undefined && files.length <= MAX_FILES; next = pending.pop()) {
    for (const child of readable(join(root, next))) {
      if (!NEVER_LISTED.has(child.name)) (child.isDirectory() ? pending : files).push(posix.join(next, child.name));
    }
  }
  return files;
}

function readable(directory: string): Dirent[] {
  try {
    return readdirSync(directory, { withFileTypes: true });
  } catch {
    return [];
  }
}
