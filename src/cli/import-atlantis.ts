import { existsSync, readdirSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { localContext } from "../discovery/local/local.ts";
import { isSource } from "../discovery/modules/module.ts";
import type { Tree } from "../discovery/git/tree.ts";
import { openWorkingDirectory } from "../discovery/local/working-directory.ts";
import { tidyPath } from "../config/repository/patterns.ts";
import { lineFinder, parseYaml } from "../config/yaml/yaml.ts";
import { convert } from "../discovery/atlantis/convert.ts";
import { AtlantisFile } from "../discovery/atlantis/file.ts";
import { Report } from "../discovery/atlantis/report.ts";
import { printNotes, refuse } from "./problems.ts";
import { readYamlFile } from "./yaml-file.ts";

const NAMES = ["atlantis.yaml", "atlantis.yml"];

/** In the current directory, or else above it as far as the repository's root. */
function findFile(directory: string): string | undefined {
  const found = NAMES.map((name) => join(directory, name)).find(existsSync);
  const last = existsSync(join(directory, ".git")) || dirname(directory) === directory;
  return found ?? (last ? undefined : findFile(dirname(directory)));
}

/** A file that was generated, or renamed by the server, may lie anywhere. It is then for the current repository. */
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

export async function runImportAtlantis({ file, cwd }: { file?: string; cwd: string }): Promise<number> {
  const path = file === undefined ? (findFile(cwd) ?? join(cwd, "atlantis.yaml")) : resolve(cwd, file);
  const name = file ?? relative(cwd, path);
  const bytes = await readYamlFile(path);
  if (bytes === null) {
    const remedy = "Give the path of an atlantis.yaml. If a hook generates it, run the generator first.";
    return refuse([{ summary: "The file cannot be read.", remedy, file: name }]);
  }
  const parsed = parseYaml(bytes, name, AtlantisFile);
  if (!parsed.ok) return refuse(parsed.problems);

  const atRoot = isAtRoot(parsed.value, path);
  const directory = await openWorkingDirectory(atRoot ? dirname(path) : cwd);
  if (!directory.ok) return refuse(directory.problems);
  const tree = subtree(directory.value.tree, atRoot ? directory.value.here : ".");
  const report = new Report(name, lineFinder(bytes));
  const config = await convert(parsed.value, tree, await localContext(directory.value), report);
  if (!config.ok) {
    const summary = "Nothing was converted, since the result would not pass `planlock validate`.";
    return refuse([...config.problems, { summary, remedy: "Put right what is listed above, and import again." }]);
  }
  process.stdout.write(config.value);
  printNotes(report.notes());
  return 0;
}
