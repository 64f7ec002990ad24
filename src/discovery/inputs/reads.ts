import { leavesRoot } from "../../config/repository/patterns.ts";
import { code } from "../../domain/text/text.ts";
import { Budget } from "../hcl/budget.ts";
import {
  type Collection,
  firstGap,
  isCollection,
  LISTED,
  plain,
  strings,
  UNKNOWN,
  type Values,
} from "../hcl/values.ts";
import { BarePaths } from "./bare-paths.ts";
import type { DataFiles } from "./data-files.ts";
import { resolveFrom } from "./disk.ts";
import { isDoubtful, WILDCARD } from "./file-functions.ts";

const MAX_STEPS = 1_000_000;
const MAX_SEARCHED_BYTES = 4 * 1024 * 1024;
const PATH_WORDS = /(?:[\uE002\uE003]|(?<![^\s"'=])\.\.?\/)[^\s"'`;|&<>(),]*/g;

/** What evaluating one stack finds that it reads, as paths from the repository root. */
export class Reads {
  /** Files, and directories with all that is in them. */
  readonly paths = new Set<string>();
  /** Directories from which some file is read. */
  readonly somewhereIn = new Set<string>();
  readonly globs = new Map<string, { directory: string; pattern: string }>();
  readonly templates = new Set<string>();
  readonly bare = new BarePaths();
  /** Data files whose contents were not followed. */
  readonly unfollowed = new Set<string>();
  /** Why any file might be read, as a clause. */
  unknown: string | null = null;

  readonly stack: string;
  readonly budget = new Budget(MAX_STEPS);
  /** The collections that `mention` has searched, each with whether it was an argument. */
  readonly #mentioned = new WeakMap<Collection, boolean>();
  readonly #documents = new Set<string>();
  readonly #undecoded = new Set<string>();

  constructor(stack: string) {
    this.stack = stack;
  }

  /** The argument of a function that reads a file. */
  file(values: Values, name: string, caller: string): void {
    for (const text of strings(values)) {
      const place = this.#locate(text);
      if (place === "anywhere")
        this.unknown ??= `${code(caller)} calls ${code(`${name}()`)} on a path that cannot be known`;
      else if (place !== "outside") (place.exact ? this.paths : this.somewhereIn).add(place.path);
      if (name === "templatefile" && typeof place === "object" && place.exact) this.templates.add(place.path);
    }
  }

  /** Notes a file's text, so that `mention` does not search it for paths: a `cd ..` in a script is run elsewhere. */
  document(texts: Values): void {
    for (const text of strings(texts)) if (text.trim().includes("\n")) this.#documents.add(text.trim());
  }

  undecoded(texts: Values): void {
    for (const text of strings(texts)) this.#undecoded.add(text);
  }

  /** Call this last. Where decoded data was not followed, any of its fields may be a path or the unknown end of one. */
  async searchUndecoded(files: DataFiles): Promise<void> {
    if (this.#undecoded.size === 0) return;
    for (const path of this.unfollowed) files.text(path, MAX_SEARCHED_BYTES);
    await files.load();
    const hasUnknownEnd = this.somewhereIn.size > 0;
    for (const path of this.unfollowed) {
      const text = files.text(path, MAX_SEARCHED_BYTES);
      if (text === undefined) this.unknown ??= `its data file ${code(path)} cannot be followed`;
      else this.#undecoded.add(text);
    }
    for (const text of this.#undecoded) {
      const fields = text.split(/[\n"',=[\]{}]|:\s|\s[-#]\s/).map((field) => field.trim());
      for (const field of new Set(fields)) this.#mentionText(field);
      if (hasUnknownEnd && fields.some((field) => /(^|[\s/])\.\.(\/|$)/.test(field)))
        this.unknown ??= "it builds a path from data that cannot be followed";
    }
  }

  /** Where a path that is wholly known leads in the repository. */
  exactPath(text: string): string | undefined {
    const place = this.#locate(text);
    return typeof place === "object" && place.exact ? place.path : undefined;
  }

  fileset(directories: Values, patterns: Values, caller: string): void {
    this.budget.spend(directories.length * patterns.length);
    for (const directory of strings(directories)) {
      for (const pattern of strings(patterns)) {
        const whole = `${directory || "."}/${pattern}`;
        const wildcard = whole.search(WILDCARD);
        const place = this.#locate(wildcard === -1 ? whole : whole.slice(0, wildcard) + LISTED);
        const isPlainGlob = wildcard !== -1 && firstGap(whole) === -1 && !isDoubtful(whole.slice(wildcard));
        if (!isPlainGlob || typeof place !== "object") {
          this.file([whole.replace(WILDCARD, LISTED)], "fileset", caller);
        } else {
          const rest = whole.slice(whole.lastIndexOf("/", wildcard) + 1);
          this.globs.set(`${place.path}\0${rest}`, { directory: place.path, pattern: rest });
        }
      }
    }
  }

  /**
   * Values that go where they cannot be followed, such as to a provider. Whatever looks like a path is read.
   * `.` and `..` are directories in an argument of a resource or a module. To a function they are mostly separators.
   */
  mention(values: Values, isArgument = false): void {
    for (const value of values) {
      if (isCollection(value) && this.#mentioned.get(value) !== true && this.#mentioned.get(value) !== isArgument) {
        this.#mentioned.set(value, isArgument);
        for (const [key, element] of value.entries) {
          // Most keys are the names of attributes.
          if (/[./\uE002\uE003]/.test(key)) this.mention([key]);
          this.mention(element, isArgument);
        }
      }
      if (typeof value !== "string" || value === UNKNOWN) continue;
      if (isArgument && /^(\.\.?|\.\/)$/.test(value)) this.bare.add(value);
      const text = value.includes("\n") ? this.#withoutDocuments(value) : value;
      this.budget.spend(this.#mentionText(text) + text.length / 256);
    }
  }

  #withoutDocuments(value: string): string {
    if (this.#documents.has(value.trim())) return "";
    this.budget.spend((this.#documents.size * value.length) / 4096);
    let text = value;
    for (const document of this.#documents) text = text.replaceAll(document, "\n");
    return text;
  }

  /** Returns how many paths it has. */
  #mentionText(text: string): number {
    this.bare.addWithWords(text);
    const words: string[] = text.match(PATH_WORDS) ?? [];
    // A path may have spaces in it, and a command may have wildcards.
    for (const word of words[0] !== undefined && text.startsWith(words[0]) ? [text, ...words] : words) {
      const place =
        /^\.\/?$/.test(word) || word.includes("\n") ? "outside" : this.#locate(word.replace(/[*?]/, LISTED));
      if (place === "anywhere") this.unknown ??= "it builds a path that cannot be known";
      else if (place !== "outside" && place.exact) this.paths.add(place.path);
      else if (place !== "outside" && !/\s/.test(word)) this.somewhereIn.add(place.path);
    }
    return words.length;
  }

  #locate(marked: string): { path: string; exact: boolean } | "anywhere" | "outside" {
    const text = plain(marked);
    const gap = firstGap(text);
    if (text === "" || /^[/~]/.test(text)) return "outside";
    if (marked.startsWith(UNKNOWN) || (gap !== -1 && /\/\.\.(\/|$)/.test(text.slice(gap)))) return "anywhere";
    const path = resolveFrom(this.stack, gap === -1 ? text : text.slice(0, text.lastIndexOf("/", gap) + 1));
    return leavesRoot(path) ? "outside" : { path, exact: gap === -1 };
  }
}
