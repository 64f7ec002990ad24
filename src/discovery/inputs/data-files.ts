import { posix } from "node:path";
import { isBelow } from "../../config/repository/patterns.ts";
import { filesetGlob } from "../../domain/glob/glob.ts";
import { MAX_OPTIONS, type Values } from "../hcl/values.ts";
import type { Codebase } from "../modules/codebase.ts";
import { Disk } from "./disk.ts";

const MAX_TOTAL_BYTES = 32 * 1024 * 1024;

/** What Terragrunt puts into a module's directory before it runs there. */
export interface Overlay {
  source: string;
  /** The unit's directory, whose files are copied over the source. */
  home: string | null;
  /** What a `generate` block writes to a path. */
  generated(path: string): Values;
}

export function isDataFile(path: string): boolean {
  return /\.(ya?ml|json|csv|tfvars|txt)(\.[^/]*)?$/i.test(path);
}

/** Where a path that a module reads may come from: itself, and the unit's file that is copied there. */
export function layersOf(path: string, overlay: Overlay | undefined): string[] {
  if (!overlay?.home || overlay.home === overlay.source || !isBelow(path, overlay.source)) return [path];
  return [path, posix.join(overlay.home, posix.relative(`/${overlay.source}`, `/${path}`))];
}

/**
 * The contents of the data files that one stack's modules read. Evaluation is synchronous, so it only notes the files
 * that it lacks, and is run again after `load`.
 */
export class DataFiles {
  readonly overlay: Overlay | undefined;
  readonly #codebase: Codebase;
  readonly #texts = new Map<string, string>();
  readonly #wanted = new Set<string>();
  #bytes = 0;
  #disk: Disk | undefined;

  constructor(codebase: Codebase, overlay?: Overlay) {
    this.#codebase = codebase;
    this.overlay = overlay;
  }

  /** Whether any file was looked for. */
  get used(): boolean {
    return this.#disk !== undefined;
  }

  /** By text, for all stacks of the tree. */
  get decoded(): Map<string, Values> {
    return this.#codebase.decoded;
  }

  /** The files that a path may be. `sure` is false when it may also be one that the tree does not have. */
  find(text: string, base: string): { paths: string[]; generated: Values; sure: boolean } {
    const { layout } = this.#codebase;
    const disk = (this.#disk ??= new Disk(layout));
    const place = disk.locate(text, base);
    const filesOf = (paths: readonly string[]): string[] =>
      paths.map((path) => layout.resolve(path)).flatMap(({ kind, path }) => (kind === "file" ? path : []));
    if (place.kind === "exact") {
      const paths = filesOf(layersOf(place.path, this.overlay));
      const generated = this.overlay?.generated(place.path) ?? [];
      return { paths, generated, sure: paths.length + generated.length > 0 };
    }
    const { source, home } = this.overlay ?? {};
    const places = source === base && home ? [place, disk.locate(text, home)] : [place];
    const matches = places.flatMap((one) => (one.kind === "matches" ? one.paths : []));
    // With no known end, it would match the module's code and scripts too.
    const likely = /[\uE000\uE001]$/.test(text) ? matches.filter(isDataFile) : matches;
    return { paths: filesOf(likely), generated: [], sure: false };
  }

  /** What `fileset` finds. Undefined when that is too much to follow, or a link or a submodule may hide some. */
  list(directory: string, pattern: string): string[] | undefined {
    const { layout } = this.#codebase;
    const disk = (this.#disk ??= new Disk(layout));
    const matches = filesetGlob(pattern);
    const { kind, path: real } = layout.resolve(directory);
    if (kind !== "directory") return undefined;
    const below = disk.below(real, pattern.includes("**") ? Infinity : pattern.split("/").length);
    const files = below.filter((path) => !layout.isDirectory(path));
    if (files.some((path) => disk.kind(path) !== "file")) return undefined;
    const names = files.map((path) => (real === "." ? path : path.slice(real.length + 1))).filter(matches);
    return names.length < MAX_OPTIONS ? names : undefined;
  }

  /** Undefined until it is loaded, and for a file of more than `limit` bytes or that cannot be had. */
  text(path: string, limit: number): string | undefined {
    const { layout, reader } = this.#codebase;
    const size = layout.tree.entries.get(path)?.size ?? 0;
    if (size > limit || layout.tree.absent?.has(path)) return undefined;
    if (this.#texts.has(path) || this.#wanted.has(path)) return this.#texts.get(path);
    if (this.#bytes + size > MAX_TOTAL_BYTES || (layout.tree.lfs?.has(path) && !isDataFile(path))) return undefined;
    this.#bytes += size;
    const text = reader.sources.knownText(layout.tree, path);
    if (text === undefined) this.#wanted.add(path);
    else this.#texts.set(path, text);
    return text;
  }

  /** Loads all that `text` lacked, at once. False when it lacked nothing. */
  async load(): Promise<boolean> {
    if (this.#wanted.size === 0) return false;
    const { layout, reader } = this.#codebase;
    for (const [path, text] of await reader.sources.texts(layout.tree, [...this.#wanted])) this.#texts.set(path, text);
    this.#wanted.clear();
    return true;
  }
}
