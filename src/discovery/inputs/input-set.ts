import { posix } from "node:path";
import { isBelow } from "../../config/repository/patterns.ts";
import { CONFIG_FILES } from "../../config/repository/repository.ts";
import { filesetGlob } from "../../domain/glob/glob.ts";
import { isMarkdown } from "../../domain/stacks/footprint.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { isPlainFile } from "../git/git-objects.ts";
import type { Resolved } from "../git/tree.ts";
import { type Codebase, isGenerated, isValuesLoadedAlways } from "../modules/codebase.ts";
import { isSource } from "../modules/module.ts";

/** Why a file is an input. A `candidate` is not known to be read: it lies in a directory from which some file is. */
export type Role = "own" | "module" | "link" | "var-file" | "backend-file" | "read" | "candidate" | "watch" | "version";

export function isConfigFile(path: string): boolean {
  return CONFIG_FILES.some((name) => name === path);
}

/** Where a file that the tree does not have yet would be an input of a stack. */
export class SoughtPaths {
  /** Each with all that is below it. */
  readonly paths = new Set<string>();
  /** Further such paths, which are computed only for the few stacks that a change affects. */
  readonly lazily: (() => string[])[] = [];
  /** The directories given to `addOwned`, and those within them where it stopped. */
  readonly owned = new Set<string>();
  readonly nested = new Set<string>();

  addAll(more: SoughtPaths): void {
    for (const key of ["paths", "owned", "nested"] as const) for (const path of more[key]) this[key].add(path);
    this.lazily.push(...more.lazily);
  }
}

/** What a stack's code is found to read. */
export interface FilesRead {
  files: ReadonlyMap<string, Role>;
  sought: SoughtPaths;
  /** Why the whole tree counts, as a clause, when it does. */
  everything: string | null;
  /** For each file that counts only because a path could not be resolved, the reason as a clause. */
  widened: ReadonlyMap<string, string>;
  /** What keeps the stack from being planned. */
  problems: Problem[];
}

/** The file or directory outside which a glob, or a path with unknown parts, matches nothing. */
export function startOf(pattern: string): string {
  return pattern.replace(/(^|\/)[^/]*[*?[{\\\uE000\uE001].*/s, "") || ".";
}

/** The files that one stack depends on. planlock.yml is left out unless it is asked for by name, as it holds rules. */
export class InputSet {
  /** Each file with the first role in which it was found. Any other role replaces `candidate`. */
  readonly files = new Map<string, Role>();
  /** Those of `files` that lie in a directory of the stack's, and that nothing is seen to read. */
  readonly incidental = new Set<string>();
  readonly problems: Problem[] = [];
  readonly sought = new SoughtPaths();
  readonly #codebase: Codebase;
  readonly #stack: string;
  readonly #covered = new Set<string>();

  constructor(codebase: Codebase, stack: string) {
    this.#codebase = codebase;
    this.#stack = stack;
  }

  /**
   * Providers read files by path, so a directory owns what is below it, down to the next stack or module.
   * `isRoot` says that the binary runs there, and so also loads its variable files and its lock file.
   */
  addOwned(owner: string, role: Role, isRoot = role === "own"): void {
    const codebase = this.#codebase;
    const heedsIgnore = !codebase.isIgnoredDirectory(owner);
    const visit = (directory: string): void => {
      for (const path of codebase.layout.children(directory)) {
        if (codebase.layout.isDirectory(path)) {
          if (codebase.standsAlone(path)) this.sought.nested.add(path);
          else if (!isGenerated(posix.basename(path))) visit(path);
          continue;
        }
        const loaded = isSource(path) || isValuesLoadedAlways(path) || path.endsWith(".terraform.lock.hcl");
        const isRule = isConfigFile(path) || codebase.isPolicy(path);
        if (loaded || !(isMarkdown(path) || isRule || (heedsIgnore && codebase.ignored(path)))) {
          const seen = this.files.has(path) && !this.incidental.has(path);
          this.addEntry(path, role);
          const read = directory === owner && (isRoot ? loaded : isSource(path));
          if (!seen && !read) this.incidental.add(path);
        }
      }
    };
    this.sought.owned.add(owner);
    visit(owner);
  }

  /** A file, or a directory with everything in it, that the stack names. It need not exist. */
  addPath(path: string, role: Role): void {
    const found = this.follow(path, role);
    if (found.kind === "file") this.#note(found.path, role);
    if (found.kind !== "directory") return;
    // A directory above the stack, such as the repository's root, is named as a place to start from.
    const isAbove = isBelow(this.#stack, found.path);
    this.#cover(found.path, isAbove && role === "read" ? "candidate" : role);
    if (isAbove) return;
    for (const file of this.#below(found.path)) {
      if (this.#codebase.layout.tree.entries.get(file)?.kind === "submodule") this.#needsSubmodule(file);
    }
  }

  /** A directory of which the stack reads some part. */
  addSomeOf(directory: string): void {
    const found = this.follow(directory, "read");
    if (found.kind === "directory") this.#cover(found.path, "candidate");
  }

  addMatches(directory: string, pattern: string, role: Role): void {
    const found = this.follow(directory, role);
    if (found.kind !== "directory") return;
    this.sought.paths.add(posix.join(found.path, startOf(pattern)));
    const matches = filesetGlob(pattern);
    const { layout } = this.#codebase;
    const nested = pattern.includes("/") || pattern.includes("**");
    for (const path of nested ? this.#below(found.path) : layout.children(found.path)) {
      const mayHoldMatches =
        nested &&
        !layout.isDirectory(path) &&
        !isPlainFile(layout.tree.entries.get(path)) &&
        ["directory", "submodule"].includes(layout.resolve(path).kind);
      const relative = found.path === "." ? path : path.slice(found.path.length + 1);
      if (mayHoldMatches || (!layout.isDirectory(path) && matches(relative))) this.addEntry(path, role);
    }
  }

  /** An entry of the tree, and whatever it links to. */
  addEntry(path: string, role: Role): void {
    this.#note(path, role);
    if (this.#codebase.layout.tree.entries.get(path)?.kind !== "symlink") return;
    const found = this.#codebase.layout.resolve(path);
    const linked = role === "own" ? "link" : role;
    for (const link of found.links) this.#note(link, linked);
    if (found.kind === "directory") this.#cover(found.path, linked);
    else if (found.kind === "missing") this.#seek(found);
    else this.#note(found.path, linked);
  }

  /** Resolves a path that the stack needs, and counts the symlinks on the way. */
  follow(path: string, role: Role): Resolved {
    const found = this.#codebase.layout.resolve(path);
    for (const link of found.links) this.#note(link, role);
    if (found.kind === "missing") this.#seek(found);
    if (found.kind === "submodule") {
      this.#note(found.path, role);
      this.#needsSubmodule(found.path);
    }
    return found;
  }

  /** Notes a missing path. Behind a symlink the file could appear anywhere, so the whole tree is noted. */
  #seek({ path, links }: Resolved): void {
    this.sought.paths.add(links.length === 0 ? path : ".");
  }

  #cover(directory: string, role: Role): void {
    this.sought.paths.add(directory);
    if (this.#covered.has(directory)) return;
    this.#covered.add(directory);
    for (const path of this.#below(directory)) if (!isConfigFile(path)) this.addEntry(path, role);
  }

  #below(directory: string): string[] {
    const { layout } = this.#codebase;
    return layout.children(directory).flatMap((path) => (layout.isDirectory(path) ? this.#below(path) : [path]));
  }

  #note(path: string, role: Role): void {
    if ((this.files.get(path) ?? "candidate") === "candidate") this.files.set(path, role);
    this.incidental.delete(path);
  }

  #needsSubmodule(path: string): void {
    const { summary, remedy } = this.#codebase.layout.tree.absent?.get(path) ?? {
      summary: "A clone leaves it empty.",
      remedy: "Give it a `url` in `.gitmodules`, without `update = none`, or commit its files to this repository.",
    };
    const need = `${code(this.#stack)} needs the git submodule ${code(path)}.`;
    this.problems.push({ summary: `${need} ${summary}`, remedy, file: path });
  }
}
