import { pathFilter } from "../../../src/config/repository/patterns.ts";
import { settingsOf } from "../../../src/config/repository/resolve.ts";
import { Codebase } from "../../../src/discovery/modules/codebase.ts";
import { Sources } from "../../../src/discovery/modules/sources.ts";
import { describeUnit, findUnits } from "../../../src/discovery/terragrunt/units.ts";
import { treeOf } from "../change.ts";
import type { Files } from "../origin.ts";

const sources = new Sources();

export const block = (header: string, ...lines: string[]): string => `${header} {\n${lines.join("\n")}\n}\n`;
export const source = (path: string, ...more: string[]): string => block("terraform", `source = "${path}"`, ...more);
export const state = (config: string, more = 'generate = { path = "backend.tf", if_exists = "overwrite" }'): string =>
  block("remote_state", 'backend = "s3"', `config = ${config}`, more);
export const component = (kind: string, name: string, from: string, ...more: string[]): string =>
  block(`${kind} "${name}"`, `source = "${from}"`, `path = "${name}"`, ...more);

export const PINNED = source("git::https://example.com/modules.git//app?ref=v1");
export const INCLUDE = block('include "root"', 'path = find_in_parent_folders("root.hcl")', "expose = true");
export const ROOT_HCL = state('{ bucket = "b", key = "${path_relative_to_include()}/state" }');

export async function unitsOf(files: Files, ignore: string[] = []) {
  const loaded = await Codebase.of(treeOf(files), pathFilter(ignore), { sources });
  if (!loaded.ok) throw new Error(JSON.stringify(loaded.problems));
  const { units, used } = await findUnits(loaded.value);
  const describe = (path: string) =>
    describeUnit(
      loaded.value,
      units.find((unit) => unit.path === path)!,
      settingsOf({}, { stack: path, owner: "acme", repo: "infra" }),
    );
  return { units, paths: units.map(({ path }) => path), used: [...used].toSorted(), describe };
}

export async function described(files: Files, path = "live/u") {
  return (await unitsOf(files)).describe(path);
}
