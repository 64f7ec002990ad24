import { type Dirent, existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { dirname, join, posix, relative, sep } from "node:path";
import { CONFIG_FILES } from "../../config/repository/repository.ts";
import { type Checked, type Problem, refusal } from "../../domain/text/problem.ts";
import { code, shorten } from "../../domain/text/text.ts";
import { Git, GitUnreachable } from "../git/git.ts";
import { absentSubmodule } from "../git/git-contents.ts";
import { type Entry, isPlainFile, MAX_FILES, TOO_MANY_FILES } from "../git/git-objects.ts";
import { parseGitmodules } from "../git/git-submodules.ts";
import { MAX_POINTER_BYTES, parsePointer } from "../git/lfs-pointer.ts";
import type { Tree } from "../git/tree.ts";
import { gitInSubmodule, neverFetched, UPDATE_SUBMODULES } from "./local-repository.ts";

export interface WorkingDirectory {
  root: string;
  /** Where the command was run, from the root. */
  here: string;
  /** With the user's own configuration. Null outside a repository. */
  git: Git | null;
  /** Its hashes are made from paths, so they cannot be compared with a commit's. */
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
    return refusal(summary, "Run this in a work tree where `git status` works.");
  }
  const gitRoot = top.exitCode === 0 ? realpathSync(top.stdout.toString().replace(/\n$/, "")) : undefined;
  const root =
    gitRoot !== undefined && isConfigured(gitRoot) ? gitRoot : (configured(start, gitRoot) ?? gitRoot ?? start);
  const lister = gitRoot === undefined ? null : new Git(root, process.env);
  const git = root === gitRoot ? lister : null;
  const listing: Listing = { entries: new Map(), submodules: [], lfs: new Set(), absent: new Map() };
  if (!(await addFiles(listing, root, "", lister))) return { ok: false, problems: [TOO_MANY_FILES] };
  const { entries, absent } = listing;
  // A tracked file may have become a directory, or a directory a symlink, since the last commit.
  for (const path of entries.keys()) {
    for (let parent = posix.dirname(path); parent !== "."; parent = posix.dirname(parent)) {
      if (entries.get(parent)?.kind === "symlink") entries.delete(path);
      else entries.delete(parent);
    }
  }
  function contentOf(path: string): Buffer {
    const problem = absent.get(path);
    if (problem !== undefined) throw new GitUnreachable(problem);
    const file = join(root, path);
    return entries.get(path)?.kind === "symlink" ? readlinkSync(file, "buffer") : readFileSync(file);
  }
  const tree: Tree = { ...listing, read: async (wanted) => wanted.map(contentOf) };
  return { ok: true, value: { root, here: fromRoot(root, start), git, tree } };
}

interface Listing {
  entries: Map<string, Entry>;
  submodules: string[];
  lfs: Set<string>;
  absent: Map<string, Problem>;
}

/** Adds the files of the repository or submodule at `prefix`, and of its submodules. False when they are too many. */
async function addFiles(listing: Listing, root: string, prefix: string, git: Git | null): Promise<boolean> {
  const { entries, submodules, lfs, absent } = listing;
  const list = async (...only: string[]): Promise<string[] | undefined> =>
    (await git?.text(["ls-files", "-z", "--cached", "--others", "--exclude-standard", ...only]))
      ?.split("\0")
      .filter(Boolean)
      .map((name) => prefix + name.replace(/\/$/, ""));
  const [paths = walk(root), large = []] = await Promise.all([list(), list(":(attr:filter=lfs)")]);
  if (entries.size + paths.length > MAX_FILES) return false;

  const empty: string[] = [];
  for (const path of new Set(paths.toSorted())) {
    const entry = entryAt(join(root, path));
    if (entry?.kind === "submodule" && existsSync(join(root, path, ".git"))) {
      submodules.push(path);
      if (!(await addFiles(listing, root, `${path}/`, gitInSubmodule(join(root, path))))) return false;
    } else if (entry !== undefined) {
      entries.set(path, entry);
      if (entry.kind === "submodule") empty.push(path);
    }
  }
  for (const path of large.filter((each) => isPlainFile(entries.get(each)))) {
    lfs.add(path);
    const isSmall = (entries.get(path)?.size ?? 0) < MAX_POINTER_BYTES;
    if (isSmall && parsePointer(readFileSync(join(root, path), "utf8"))) absent.set(path, neverFetched(path));
  }
  if (git === null || empty.length === 0 || !isPlainFile(entries.get(`${prefix}.gitmodules`))) return true;
  const declared = await parseGitmodules(git, readFileSync(join(root, prefix, ".gitmodules"), "utf8"));
  for (const path of empty.filter((each) => declared?.has(each.slice(prefix.length)) ?? true)) {
    submodules.push(path);
    absent.set(path, absentSubmodule(path, { summary: "it was never initialised here", remedy: UPDATE_SUBMODULES }));
  }
  return true;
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
