import { posix } from "node:path";
import type { Binary } from "../../config/repository/binaries.ts";
import { isBelow } from "../../config/repository/patterns.ts";
import { type Checked, refusal } from "../../domain/text/problem.ts";
import { plural } from "../../domain/text/text.ts";
import { isPlainFile } from "../git/git-objects.ts";
import { inSubmodule, Layout, sameEntry, type Tree } from "../git/tree.ts";
import { OPAQUE } from "../hcl/expression.ts";
import type { Values } from "../hcl/values.ts";
import { ancestorsOf } from "../inputs/disk.ts";
import { isData, isRego } from "../inputs/policy-files.ts";
import { readLockFiles } from "../settings/lock-file.ts";
import { readVersionFiles, type VersionEntry } from "../settings/version-files.ts";
import { assemble, type Dialect, isSource, loadedBy, type Module, type SourceFile } from "./module.ts";
import { checkoutName, MAX_SOURCE_BYTES, type Sources } from "./sources.ts";

const MAX_SOURCES = 20_000;
const MAX_TOTAL_BYTES = 64 * 1024 * 1024;

export function isTerragrunt(path: string): boolean {
  return /(^|\/)terragrunt(\.stack)?\.hcl(\.json)?$/.test(path);
}

export function isValuesLoadedAlways(path: string): boolean {
  return /((^|\/)terraform|\.auto)\.tfvars(\.json)?$/.test(path);
}

/** What `init` leaves behind, should someone have committed it. */
export function isGenerated(path: string): boolean {
  return /(^|\/)\.(terraform|terragrunt-cache)(\/|$)/.test(path);
}

export interface Reader {
  sources: Sources;
  signal?: AbortSignal;
  /** The checkout's last path segment, where that is not the repository's name. */
  checkout?: string;
}

/** One tree, seen as directories of configuration. */
export class Codebase {
  readonly layout: Layout;
  readonly reader: Reader;
  readonly ignored: (path: string) => boolean;
  /** What `yamldecode` and `jsondecode` gave in modules, by text. */
  readonly decoded = new Map<string, Values>();
  /** The configuration files of each directory that has any. */
  readonly #files = new Map<string, string[]>();
  readonly #policyPaths: ReadonlySet<string>;
  readonly #modules = new Map<string, Promise<Module>>();
  readonly #earlier: Codebase | undefined;
  #versionFiles: Promise<Map<string, VersionEntry[]>> | undefined;
  #lockFiles: Promise<Map<string, Binary | undefined>> | undefined;

  private constructor(
    layout: Layout,
    ignored: (path: string) => boolean,
    reader: Reader,
    policies: readonly string[],
    earlier?: Codebase,
  ) {
    this.#earlier = earlier;
    this.#policyPaths = new Set(policies);
    this.layout = layout;
    this.ignored = (path) => isGenerated(path) || ignored(path);
    this.reader = reader;
    for (const directory of layout.directories().toSorted()) {
      const files = layout.children(directory).filter((path) => isSource(path) && !layout.isDirectory(path));
      if (files.length > 0) this.#files.set(directory, files);
    }
  }

  /** `earlier` is another tree of the same checkout. The two share the modules whose files are the same. */
  static async of(
    tree: Tree,
    ignored: (path: string) => boolean,
    reader: Reader,
    policies: readonly string[] = [],
    earlier?: Codebase,
  ): Promise<Checked<Codebase>> {
    const codebase = new Codebase(await Layout.of(tree), ignored, reader, policies, earlier);
    const directories = codebase.directories();
    const names = directories.flatMap((directory) => codebase.sourcesIn(directory));
    const sizes = names.map((name) => tree.entries.get(name)?.size ?? 0).filter((size) => size <= MAX_SOURCE_BYTES);
    if (names.length > MAX_SOURCES || sizes.reduce((sum, size) => sum + size, 0) > MAX_TOTAL_BYTES) {
      const summary = `The repository has more than ${plural(MAX_SOURCES, "configuration file")}, or 64 MiB of them.`;
      const remedy = "List the directories that hold no stacks under `ignore` in the default branch's planlock.yml.";
      return refusal(summary, remedy);
    }
    const values = directories.flatMap((directory) => codebase.layout.children(directory).filter(isValuesLoadedAlways));
    // All at once, since each read starts a process.
    await codebase.parse([...names, ...values]);
    return { ok: true, value: codebase };
  }

  /** By the directory that they pin. All are read at the first call. */
  versionFiles(): Promise<Map<string, VersionEntry[]>> {
    return (this.#versionFiles ??= readVersionFiles(this.layout));
  }

  /** Which binary a lock file is for. All lock files are read when the first one is asked for. */
  async lockedBy(file: string): Promise<Binary | undefined> {
    if (!this.layout.tree.entries.has(file)) return undefined;
    return (await (this.#lockFiles ??= readLockFiles(this.layout))).get(file);
  }

  /** The directories that have configuration, and are neither ignored nor another repository's. */
  directories(): string[] {
    return [...this.#files.keys()].filter(
      (directory) => !this.isIgnoredDirectory(directory) && !inSubmodule(this.layout.tree, directory),
    );
  }

  isIgnoredDirectory(directory: string): boolean {
    const files = this.sourcesIn(directory);
    return this.ignored(directory) || (files.length > 0 && files.every(this.ignored));
  }

  sourcesIn(directory: string): readonly string[] {
    return this.#files.get(directory) ?? [];
  }

  /** Whether the files in a directory are its own, and not those of a stack or module above it. */
  standsAlone(directory: string): boolean {
    return this.#files.has(directory) || this.layout.children(directory).some(isTerragrunt);
  }

  ownerOf(path: string): string {
    const parent = posix.dirname(path);
    return parent === "." || this.standsAlone(parent) ? parent : this.ownerOf(parent);
  }

  /** Rego under one of the default branch's `policies`, or data there that is not in a stack or module of that path. */
  isPolicy(path: string): boolean {
    if (this.#policyPaths.size === 0 || !(isRego(path) || isData(path))) return false;
    const starts = [path, ...ancestorsOf(path)].filter((start) => this.#policyPaths.has(start));
    return starts.some((start) => isRego(path) || !isBelow(this.ownerOf(path), start));
  }

  module(directory: string, dialect: Dialect): Promise<Module> {
    const key = `${dialect} ${directory}`;
    const module =
      this.#modules.get(key) ??
      this.#earlierWithSame(directory)?.module(directory, dialect) ??
      this.parse(loadedBy(dialect, this.sourcesIn(directory))).then((files) =>
        assemble(directory, files, checkoutName(this.reader)),
      );
    this.#modules.set(key, module);
    return module;
  }

  /** A module is made of its directory's own files alone, unless one of them is a symlink. */
  #earlierWithSame(directory: string): Codebase | undefined {
    const earlier = this.#earlier;
    const names = this.sourcesIn(directory);
    if (names.length === 0 || earlier?.sourcesIn(directory).length !== names.length) return undefined;
    const isSame = (name: string): boolean => {
      const entry = this.layout.tree.entries.get(name);
      return isPlainFile(entry) && sameEntry(entry, earlier.layout.tree.entries.get(name));
    };
    return names.every(isSame) ? earlier : undefined;
  }

  async parse(names: readonly string[]): Promise<SourceFile[]> {
    const resolved = names.map((name) => ({ name, ...this.layout.resolve(name) }));
    const files = resolved.filter(({ kind }) => kind === "file");
    const parsed = await this.reader.sources.parse(this.layout.tree, files, this.reader.signal);
    const byName = new Map(files.map(({ name }, index) => [name, parsed[index]]));
    return resolved.map(({ name, kind, path }): SourceFile => {
      const found = byName.get(name);
      if (found !== undefined) return { name, path, ...found };
      const summary = "This symlink does not lead to a file in the repository.";
      const absent = kind === "submodule" ? this.layout.tree.absent?.get(path) : undefined;
      const fault = absent ?? { summary, remedy: "Point it at a committed file, or remove it." };
      return { name, path: name, body: OPAQUE, fault };
    });
  }
}
