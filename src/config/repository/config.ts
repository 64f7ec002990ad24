import { unicodeForms } from "../../domain/glob/glob.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { lineFinder } from "../yaml/yaml.ts";
import { glob } from "./patterns.ts";
import type { RepositoryConfig } from "./repository.ts";
import { isGlob, splitTarget, stackGlob, stackId } from "./stack-ids.ts";
import type { StackKeys } from "./stack-keys.ts";

const MERGED_BY_NAME = [
  "vars",
  "inputs",
  "backend",
  "env",
  "env_values",
  "plan_env",
  "apply_env",
  "secret_vars",
] as const;

interface Entry {
  index: number;
  keys: StackKeys & { path: string };
  matches: (path: string, target: string | null) => boolean;
}

export interface Origin extends Pick<Problem, "file" | "line"> {
  /** The `path` of the entry that gives the value. Null for the top of the file. */
  entry: string | null;
}

/** A valid planlock.yml, ready to be asked about many stacks. */
export class Config {
  readonly raw: RepositoryConfig;
  /** Each `stacks[].path` as written. One that is a directory's exact path makes it a stack. */
  readonly named: ReadonlySet<string>;
  /** Every path in any `policies`. */
  readonly policyPaths: readonly string[];
  readonly file: string;
  readonly lineOf: (path: readonly PropertyKey[]) => number | undefined;
  /** By their `path`, so that a long file costs each stack little. */
  readonly #exact = new Map<string, Entry[]>();
  readonly #merged = new Map<string, StackKeys>();
  readonly #globs: Entry[] = [];
  readonly #forTargets: { directory: (path: string) => boolean; target: string }[] = [];

  constructor(raw: RepositoryConfig = {}, file = "planlock.yml", bytes: Buffer | string = "") {
    this.raw = raw;
    this.file = file;
    this.lineOf = lineFinder(bytes);
    this.named = new Set(raw.stacks?.map((entry) => entry.path));
    this.policyPaths = [...new Set([raw, ...(raw.stacks ?? [])].flatMap((keys) => keys.policies ?? []))];
    for (const [index, keys] of (raw.stacks ?? []).entries()) {
      const entry = { index, keys, matches: stackGlob(keys.path) };
      if (isGlob(keys.path)) this.#globs.push(entry);
      else for (const path of unicodeForms(keys.path)) this.#exact.set(path, [...(this.#exact.get(path) ?? []), entry]);
      const parts = splitTarget(keys.path);
      if (parts !== null) this.#forTargets.push({ directory: glob(parts.path), target: parts.target });
    }
  }

  /** Later entries win. Variables, inputs, secrets and `backend` are merged name by name; all else is replaced whole. */
  keysFor(path: string, target: string | null = null): StackKeys {
    const name = `${path}\0${target ?? ""}`;
    const keys = this.#merged.get(name) ?? this.#merge(path, target);
    this.#merged.set(name, keys);
    return keys;
  }

  #merge(path: string, target: string | null): StackKeys {
    const { stacks: _entries, ...defaults } = this.raw;
    const byName = (earlier: StackKeys, later: StackKeys): StackKeys =>
      Object.fromEntries(MERGED_BY_NAME.map((key) => [key, { ...earlier[key], ...later[key] }]));
    return this.#entries(path, target).reduce<StackKeys>(
      (sum, { keys }) => ({
        ...sum,
        ...(keys.targets !== undefined && { targets_from: undefined }),
        ...(keys.targets_from && { targets: undefined }),
        ...keys,
        ...byName(sum, keys),
      }),
      { ...byName({}, {}), ...defaults },
    );
  }

  /** Whether any entry is for the directory. */
  lists(path: string): boolean {
    return this.#entries(path, null).length > 0;
  }

  /** The names and globs after the `@` of the entries for a directory's targets. */
  targetPatterns(path: string): string[] {
    return this.#forTargets.filter(({ directory }) => directory(path)).map(({ target }) => target);
  }

  /** Where the value at `steps` is written for a stack. */
  originOf(path: string, target: string | null, steps: readonly PropertyKey[]): Origin {
    const entry = this.#entries(path, target).findLast(({ keys }) => has(keys, steps));
    const at = entry === undefined ? steps : ["stacks", entry.index, ...steps];
    return { entry: entry?.keys.path ?? null, file: this.file, line: this.lineOf(at) };
  }

  #entries(path: string, target: string | null): Entry[] {
    const exact = [...new Set([path, stackId(path, target)])].flatMap((name) => this.#exact.get(name) ?? []);
    const globs = this.#globs.filter(({ matches }) => matches(path, target));
    return [...exact, ...globs].toSorted((a, b) => a.index - b.index);
  }
}

function has(value: unknown, [step, ...rest]: readonly PropertyKey[]): boolean {
  if (step === undefined) return value !== undefined;
  return typeof value === "object" && value !== null && has(Reflect.get(value, step), rest);
}
