import {
  ANYTHING,
  exactly,
  firstGap,
  isExact,
  MAX_OPTIONS,
  plain,
  set,
  strings,
  union,
  type Values,
} from "../hcl/values.ts";
import { type DataFiles, isDataFile } from "../inputs/data-files.ts";
import { isDoubtful, WILDCARD } from "../inputs/file-functions.ts";
import type { Reads } from "../inputs/reads.ts";

/** A longer data file is only searched for paths. */
const MAX_TEXT_BYTES = 256 * 1024;

/** What the functions that read files give in a module, so that a path which a file holds is followed. */
export class ModuleContents {
  readonly decoded: Map<string, Values>;
  readonly #files: DataFiles;
  readonly #reads: Reads;
  readonly #follows: boolean;

  /** Without `follows` all contents are unknown, and data files are only noted, to be searched for paths. */
  constructor(files: DataFiles, reads: Reads, follows: boolean) {
    this.decoded = files.decoded;
    this.#files = files;
    this.#reads = reads;
    this.#follows = follows;
  }

  /** `render` gives a template's result. */
  read(paths: Values, render?: (text: string) => Values): Values {
    const reads = this.#reads;
    // Where a path may start anywhere, every file counts already.
    const found = strings(paths)
      .filter((text) => firstGap(plain(text)) !== 0)
      .map((text) => this.#files.find(text, reads.stack));
    const files = new Set(found.flatMap((one) => one.paths));
    reads.budget.spend(files.size);
    const follows = this.#follows && files.size < MAX_OPTIONS;
    const sure = found.length === strings(paths).length && found.every((one) => one.sure);
    const generated = found.flatMap((one) => one.generated);
    const all = [sure ? [] : ANYTHING, render && generated.length > 0 ? ANYTHING : generated];
    for (const path of files) {
      const text = follows ? this.#files.text(path, MAX_TEXT_BYTES) : undefined;
      const known = text !== undefined && !/[\uE000-\uE003]/.test(text);
      const values = known ? (render?.(text) ?? [text.normalize()]) : ANYTHING;
      if (isDataFile(path) && !values.every(isExact)) reads.unfollowed.add(path);
      all.push(values);
    }
    const values = union(all);
    reads.document(values);
    return values;
  }

  /** The names that `fileset` gives, where they can be known. */
  list(directories: Values, patterns: Values): Values | undefined {
    const [start, pattern] = [exactly(directories), exactly(patterns)];
    if (!this.#follows || start === undefined || pattern === undefined || isDoubtful(`/${pattern}`)) return undefined;
    // Terragrunt leaves some files out of its copy, and generates others.
    if (this.#files.overlay !== undefined) return undefined;
    const wildcard = pattern.search(WILDCARD);
    const prefix = pattern.slice(0, pattern.lastIndexOf("/", wildcard === -1 ? Infinity : wildcard) + 1);
    const directory = this.#reads.exactPath(`${start || "."}/${prefix}`);
    const found = directory === undefined ? undefined : this.#files.list(directory, pattern.slice(prefix.length));
    return found && set(found.map((name) => prefix + name));
  }
}
