import { existsSync, readdirSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { tidyPath } from "../../config/repository/patterns.ts";
import { lineFinder, parseYaml } from "../../config/yaml/yaml.ts";
import { readYamlFile } from "../../config/yaml/yaml-file.ts";
import type { Checked, Problem } from "../../domain/text/problem.ts";
import type { Tree } from "../git/tree.ts";
import { localContext } from "../local/local.ts";
import { openWorkingDirectory } from "../local/working-directory.ts";
import { isSource } from "../modules/module.ts";
import { convert } from "./convert.ts";
import { AtlantisFile } from "./file.ts";
import { Report } from "./report.ts";

const NAMES = ["atlantis.yaml", "atlantis.yml"];

/** In the current directory, or else above it as far as the repository's root. */
function findFile(directory: string): string | undefined {
  const found = NAMES.map((name) => join(directory, name)).find(existsSync);
  const last = existsSync(join(directory, ".git")) || dirname(directory) === directory;
  return found ?? (last ? undefined : findFile(dirname(directory)));
}

/**
 * Whether the file's paths start from its own directory. A file that was generated, or renamed by the server, may lie
 * anywhere, and its paths then start from the root of the current repository.
 */
function isAtRoot({ projects }: AtlantisFile, path: string): boolean {
  const directory = dirname(path);
  if (!projects?.length) return NAMES.some((name) => path === join(directory, name));
  return projects.some(({ dir }) => {
    const fixed = tidyPath(dir).replace(/[^/]*[*?[].*/s, "");
    if (fixed === ".") return readdirSync(directory).some((name) => isSource(name) || name === "terragrunt.hcl");
    return existsSync(join(directory, fixed));
  });
}

function subtree(tree: Tree, directory: string): Tree {
  if (directory === ".") return tree;
  const inside = [...tree.entries].filter(([path]) => path.startsWith(`${directory}/`));
  return {
    entries: new Map(inside.map(([path, entry]) => [path.slice(directory.length + 1), entry])),
    read: (paths) => tree.read(paths.map((path) => `${directory}/${path}`)),
  };
}

type Imported = Checked<{ config: string; notes: Problem[] }>;

/** `planlock import-atlantis`: the text of a planlock.yml, and a note for each thing that was not carried over. */
export async function importAtlantis({ file, cwd }: { file?: string; cwd: string }): Promise<Imported> {
  const path = file === undefined ? (findFile(cwd) ?? join(cwd, "atlantis.yaml")) : resolve(cwd, file);
  const name = file ?? relative(cwd, path);
  const bytes = await readYamlFile(path);
  if (bytes === null) {
    const remedy = "Give the path of an atlantis.yaml. If a hook generates it, run the generator first.";
    return { ok: false, problems: [{ summary: "The file cannot be read.", remedy, file: name }] };
  }
  const parsed = parseYaml(bytes, name, AtlantisFile);
  if (!parsed.ok) return parsed;

  const atRoot = isAtRoot(parsed.value, path);
  const directory = await openWorkingDirectory(atRoot ? dirname(path) : cwd);
  if (!directory.ok) return directory;
  const tree = subtree(directory.value.tree, atRoot ? directory.value.here : ".");
  const report = new Report(name, lineFinder(bytes));
  const config = await convert(parsed.value, tree, await localContext(directory.value), report);
  if (!config.ok) {
    const summary = "Nothing was converted, since the result would not pass `planlock validate`.";
    const remedy = "Put right what is listed above, and import again.";
    return { ok: false, problems: [...config.problems, { summary, remedy }] };
  }
  return { ok: true, value: { config: config.value, notes: report.notes() } };
}
