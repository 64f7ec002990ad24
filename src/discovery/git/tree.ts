import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Checked, Problem } from "../../domain/text/problem.ts";
import { memoize } from "../memoize.ts";
import type { Git } from "./git.ts";
import { contentsOf, readContents, type TreeSource } from "./git-contents.ts";
import { type Entry, listTree, readBlobs } from "./git-objects.ts";

/** The files of a commit or of a working directory, by their paths from the root. */
export interface Tree {
  /** Includes the files of submodules. A submodule is an entry itself only when it stays empty. */
  entries: ReadonlyMap<string, Entry>;
  /** The submodules that a clone checks out, nested ones too. */
  submodules?: readonly string[];
  /** The files whose content is in Git LFS. */
  lfs?: ReadonlySet<string>;
  /** The submodules and LFS files whose content is not available, each with the reason. */
  absent?: ReadonlyMap<string, Problem>;
  /** The contents in the order asked for. A symlink's content is its target. */
  read(paths: readonly string[]): Promise<Buffer[]>;
}

/** A commit as git stores it, with no attributes, LFS or submodules. A rollback uses this to write trees back. */
export async function gitTree(git: Git, treeish: string): Promise<Checked<Tree>> {
  const listed = await listTree(git, treeish);
  if (!listed.ok) return listed;
  const entries = listed.value;
  const hashOf = (path: string): string => entries.get(path)?.hash ?? "";
  return { ok: true, value: { entries, read: (paths) => readBlobs(git, paths.map(hashOf)) } };
}

/** A commit as a checkout has it. Reading an LFS file fetches it, and throws `GitUnreachable` if that fails. */
export async function checkoutTree<Source extends TreeSource<Source>>(
  source: Source,
  id: string,
): Promise<Checked<Tree>> {
  const contents = await contentsOf(source, id);
  if (!contents.ok) return contents;
  const { parts: _, ...files } = contents.value;
  return { ok: true, value: { ...files, read: (paths) => readContents(contents.value, paths) } };
}

/** Whether a path is a submodule or lies in one. Discovery does not look for stacks there. */
export function inSubmodule({ submodules = [] }: Tree, path: string): boolean {
  return submodules.some((submodule) => path === submodule || path.startsWith(`${submodule}/`));
}

export function sameEntry(a: Entry | undefined, b: Entry | undefined): boolean {
  return a?.hash === b?.hash && a?.kind === b?.kind;
}

/** Whether nothing that is read from one tree could differ in the other. */
export function sameFiles(a: Tree, b: Tree): boolean {
  if (a.entries.size !== b.entries.size) return false;
  for (const [path, entry] of a.entries === b.entries ? [] : a.entries) {
    if (!sameEntry(entry, b.entries.get(path))) return false;
  }
  return isDeepStrictEqual([a.submodules, a.lfs, a.absent], [b.submodules, b.lfs, b.absent]);
}

export function changedPaths(before: Tree, after: Tree): string[] {
  const changed: string[] = [];
  for (const [path, entry] of before.entries) if (!sameEntry(entry, after.entries.get(path))) changed.push(path);
  for (const path of after.entries.keys()) if (!before.entries.has(path)) changed.push(path);
  return changed.toSorted();
}

const BATCH_BYTES = 32 * 1024 * 1024;

/** Each read starts a process, so this reads as many files at once as it can hold in memory. */
export async function* readInBatches<File extends { path: string }>(
  tree: Tree,
  files: readonly File[],
): AsyncGenerator<[File, Buffer]> {
  for (const unread = [...files]; unread.length > 0;) {
    let bytes = 0;
    const end = unread.findIndex(({ path }) => (bytes += tree.entries.get(path)?.size ?? 0) > BATCH_BYTES);
    const batch = unread.splice(0, end === -1 ? unread.length : Math.max(end, 1));
    const contents = await tree.read(batch.map(({ path }) => path));
    for (const [index, file] of batch.entries()) yield [file, contents[index] ?? Buffer.of()];
  }
}

export interface Resolved {
  /**
   * `submodule` means that the path leads into an empty submodule. A path that loops or leaves the tree is `missing`.
   */
  kind: "file" | "directory" | "submodule" | "missing";
  path: string;
  /** The symlinks on the way. */
  links: readonly string[];
}

const MAX_LINK_BYTES = 4096;
const MAX_HOPS = 40;

/** A tree as a file system would show it: with directories, and symlinks that lead somewhere. */
export class Layout {
  readonly tree: Tree;
  readonly resolve = memoize((path: string): Resolved => this.#walk(path));
  readonly #targets: ReadonlyMap<string, string>;
  readonly #children = new Map<string, string[]>([[".", []]]);

  private constructor(tree: Tree, targets: ReadonlyMap<string, string>) {
    this.tree = tree;
    this.#targets = targets;
    for (const path of tree.entries.keys()) {
      for (let child = path, known = false; !known;) {
        const parent = posix.dirname(child);
        known = this.#children.get(parent)?.push(child) !== undefined;
        if (!known) this.#children.set(parent, [child]);
        child = parent;
      }
    }
  }

  static async of(tree: Tree): Promise<Layout> {
    const links = [...tree.entries]
      .filter(([, entry]) => entry.kind === "symlink" && entry.size <= MAX_LINK_BYTES)
      .map(([path]) => path);
    const targets = await tree.read(links);
    return new Layout(tree, new Map(links.map((path, index) => [path, targets[index]?.toString() ?? ""])));
  }

  directories(): string[] {
    return [...this.#children.keys()];
  }

  /** The full paths of what a directory holds. */
  children(directory: string): readonly string[] {
    return this.#children.get(directory) ?? [];
  }

  isDirectory(path: string): boolean {
    return this.#children.has(path);
  }

  /** By name, what `parse` makes of each file. Follows symlinks, and leaves out what is no file or is too large. */
  async parseFiles<T>(
    names: readonly string[],
    maxBytes: number,
    parse: (content: Buffer) => T,
  ): Promise<Map<string, T>> {
    const files = names
      .map((name) => ({ name, ...this.resolve(name) }))
      .filter(({ kind, path }) => kind === "file" && (this.tree.entries.get(path)?.size ?? 0) <= maxBytes);
    const parsed = new Map<string, T>();
    for await (const [{ name }, content] of readInBatches(this.tree, files)) parsed.set(name, parse(content));
    return parsed;
  }

  #walk(path: string): Resolved {
    const links: string[] = [];
    const missing: Resolved = { kind: "missing", path, links };
    const pending = path.split("/");
    let current = ".";
    for (let part = pending.shift(); part !== undefined; part = pending.shift()) {
      if (part === ".." && current === ".") return missing;
      const next = posix.join(current, part);
      const kind = this.tree.entries.get(next)?.kind;
      if (kind === "submodule") return { kind, path: next, links };
      if (kind === "symlink") {
        const target = this.#targets.get(next) ?? "/";
        if (links.push(next) > MAX_HOPS || target.startsWith("/")) return missing;
        pending.unshift(...target.split("/"));
      } else if (kind !== undefined) {
        return pending.length === 0 ? { kind: "file", path: next, links } : missing;
      } else if (this.#children.has(next)) {
        current = next;
      } else {
        return missing;
      }
    }
    return { kind: "directory", path: current, links };
  }
}
