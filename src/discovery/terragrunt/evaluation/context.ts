import { posix } from "node:path";
import { code } from "../../../domain/text/text.ts";
import type { Expression } from "../../hcl/expression.ts";
import { strings, type Values } from "../../hcl/values.ts";
import type { Role } from "../../inputs/input-set.ts";
import type { Config } from "./config.ts";
import type { Contents } from "./contents.ts";
import { Findings } from "./findings.ts";
import type { GeneratedDisk } from "./generated-disk.ts";

/** What all evaluations in one tree share. */
export interface TreeContext {
  disk: GeneratedDisk;
  /** The last segment of the checkout's path. */
  checkout: string;
  contents: Contents;
  /** The environment variables whose values are known. */
  environment: ReadonlyMap<string, string>;
  /** What `read_terragrunt_config` gave for a file, where that is the same for every unit. */
  shared: Map<string, { config: Config; findings: Findings }>;
  /** Files include and read each other, so the code that evaluates one calls back through this. */
  loadConfig: (context: FileContext) => Config | undefined;
  /** These two are keyed by text. */
  decoded: Map<string, Values>;
  templates: Map<string, Expression | undefined>;
}

/** Which file is being evaluated, and for which unit. Terragrunt's functions differ in which path they start from. */
export interface FileContext {
  tree: TreeContext;
  findings: Findings;
  /** The file that is being evaluated. */
  file: string;
  /** In an included file, the directory of the file that includes it. Otherwise the file's own. */
  directory: string;
  /** The directory of the unit that is being run. */
  unit: string;
  /** The directories of the included files, by label. An included file sees only its own. */
  parents: ReadonlyMap<string, readonly string[]>;
  /** The files that are being evaluated, outermost first. */
  chain: readonly string[];
}

export interface Caller {
  /** Whether a failure would be caught, or may never be reached. */
  guarded: boolean;
  line: number | undefined;
}

export function contextOf(tree: TreeContext, file: string, findings = new Findings()): FileContext {
  const directory = posix.dirname(file);
  return { tree, findings, file, directory, unit: directory, parents: new Map(), chain: [] };
}

export interface Found {
  /** The ones that exist. */
  paths: string[];
  /** True when it may also be something else, or something outside the repository. */
  open: boolean;
  /** Why they count, when some are guesses. */
  why: string | null;
}

/** The files or directories that a value may name. `use` says what for, as in "calls `file()` on". */
export function find(
  context: FileContext,
  values: Values,
  base: string,
  use: string,
  wanted: (path: string) => boolean,
): Found {
  const { disk } = context.tree;
  const found: Found = { paths: [], open: false, why: null };
  const subject = (): string => `${code(disk.real(context.file))} ${use} a path that`;
  for (const text of strings(values)) {
    const place = disk.locate(text, base);
    found.open ||= place.kind !== "exact";
    if (place.kind === "anywhere") context.findings.everything ??= `${subject()} cannot be known`;
    if (place.kind === "matches") context.findings.sought.add(place.below);
    if (place.kind === "matches") found.why = `${subject()} is only partly known`;
    for (const path of place.kind === "exact" ? [place.path] : place.kind === "matches" ? place.paths : []) {
      if (wanted(path)) found.paths.push(path);
      // It may be a link that leads nowhere, or lie in a submodule.
      else if (place.kind === "exact" && disk.kind(path) !== "directory")
        context.findings.read(disk.real(path), "read");
    }
  }
  return { ...found, paths: [...new Set(found.paths)] };
}

/** Finds files, and counts them as inputs. */
export function readFiles(context: FileContext, values: Values, base: string, use: string, role: Role = "read"): Found {
  const { disk } = context.tree;
  const found = find(context, values, base, use, (path) => disk.kind(path) === "file");
  for (const path of found.paths) context.findings.read(disk.real(path), role, found.why);
  return found;
}
