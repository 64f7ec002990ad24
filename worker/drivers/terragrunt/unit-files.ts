import { readFile, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { type Expression, members } from "../../../src/discovery/hcl/expression.ts";
import { parseFile } from "../../../src/discovery/hcl/parser.ts";
import { AUTOINCLUDE_FILE } from "../../../src/discovery/terragrunt/file-names.ts";
import { resolveInside } from "../../run-directory/untrusted.ts";
import { expressionsIn, type Reference, referencesIn } from "./dependencies/references.ts";
import { foundIn } from "./find-output.ts";
import { type Generator, generatorsIn, omitsFiles } from "./generated-files.ts";

export const MAX_FILE_BYTES = 4 * 2 ** 20;

export interface Configuration {
  /** Absolute. */
  file: string;
  /** `read` is by `read_terragrunt_config`, whose blocks are not the unit's own. */
  role: "unit" | "include" | "read";
  /** Its `dependency` blocks. The rest is dropped, since the result passes from one process to another. */
  dependencies: Expression[];
  /** Of all its blocks and attributes. */
  names: string[];
  generators: Generator[];
  omitsFiles: boolean;
}

interface Parsed extends Pick<Configuration, "file" | "role"> {
  body: Expression;
}

/** A unit's configuration files, as written. */
export interface UnitFiles {
  configurations: Configuration[];
  references: Reference[];
  /** False when a file may be missing from it. */
  whole: boolean;
}

/** The first of the unit's own files and includes that has such a block or attribute. */
export function holderOf({ configurations }: UnitFiles, name: string): Configuration | undefined {
  return configurations.find(({ role, names }) => role !== "read" && names.includes(name));
}

/** Whether the unit may have such a block or attribute, which a file that is missing from the list could hold. */
export function mayHave(files: UnitFiles, name: string): boolean {
  return !files.whole || holderOf(files, name) !== undefined;
}

/** The configuration file of the unit in `directory`. Terragrunt prefers the JSON form. */
export function unitFileIn(tree: string, directory: string): string {
  const json = join(directory, "terragrunt.hcl.json");
  return resolveInside(tree, json, "file") === undefined ? join(directory, "terragrunt.hcl") : json;
}

function blocksIn({ body }: Parsed, type: string): Expression[] {
  return members(body).flatMap(([name, block]) => (name === type ? [block] : []));
}

/** `find` lists only what `locals` read. For any other read, every file of that name nearby or above counts. */
function namedFiles({ body, file }: Parsed, unit: string, tree: string): string[] {
  const elsewhere = members(body).flatMap(([name, value]) => (name === "locals" ? [] : expressionsIn(value)));
  const names = elsewhere
    .flatMap((part) => (part.kind === "call" && part.name === "read_terragrunt_config" ? expressionsIn(part) : []))
    .flatMap((part) => (part.kind === "text" && /\.hcl(\.json)?$/.test(part.value) ? [part.value] : []));
  const places = [dirname(file)];
  for (let place = unit; place.startsWith(tree); place = dirname(place)) places.push(place);
  return names.flatMap((name) => places.map((place) => join(place, name)));
}

/** From what `terragrunt find` printed in the unit's directory. */
export async function readUnitFiles(tree: string, unit: string, printed: string): Promise<UnitFiles> {
  const found = foundIn(printed);
  const configurations: Parsed[] = [];
  let whole = found !== undefined;

  async function add(file: string, role: Configuration["role"]): Promise<boolean> {
    if (configurations.some((other) => other.file === file)) return true;
    const real = resolveInside(tree, file, "file");
    if (real === undefined || (await stat(real)).size > MAX_FILE_BYTES) return false;
    const { body, fault } = parseFile(await readFile(real), file.endsWith(".json") ? "json" : "native");
    configurations.push({ file, role, body });
    return fault === null;
  }

  async function need(file: string, role: Configuration["role"]): Promise<void> {
    if (!(await add(file, role))) whole = false;
  }

  await need(unitFileIn(tree, unit), "unit");
  const includes = Object.values(found?.include ?? {});
  whole &&= !configurations.some((first) => blocksIn(first, "include").length > includes.length);
  for (const file of includes) await need(resolve(unit, file), "include");
  if (resolveInside(tree, join(unit, AUTOINCLUDE_FILE), "file") !== undefined) {
    await need(join(unit, AUTOINCLUDE_FILE), "include");
    whole &&= !configurations.some((other) => other.role === "include" && blocksIn(other, "include").length > 0);
  }
  for (const file of found?.reading ?? []) if (/\.hcl(\.json)?$/.test(file)) await need(resolve(unit, file), "read");
  for (const configuration of configurations) {
    for (const file of namedFiles(configuration, unit, tree)) await add(file, "read");
  }
  const references = configurations.flatMap(({ body }) => referencesIn(body));
  return {
    configurations: configurations.map((parsed) => ({
      file: parsed.file,
      role: parsed.role,
      dependencies: blocksIn(parsed, "dependency"),
      names: [...new Set(members(parsed.body).map(([name]) => name))],
      generators: generatorsIn(parsed.body),
      omitsFiles: omitsFiles(parsed.body),
    })),
    references: whole ? references : [[]],
    whole,
  };
}
