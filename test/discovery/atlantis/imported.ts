import { parse, stringify } from "yaml";
import { lineFinder, parseYaml } from "../../../src/config/yaml/yaml.ts";
import { convert } from "../../../src/discovery/atlantis/convert.ts";
import { AtlantisFile } from "../../../src/discovery/atlantis/file.ts";
import { Report } from "../../../src/discovery/atlantis/report.ts";
import { Sources } from "../../../src/discovery/modules/sources.ts";
import { treeOf } from "../change.ts";
import type { Files } from "../origin.ts";

export const context = { owner: "acme", repo: "infra", sources: new Sources() };

/** The import of an atlantis.yaml, given as text or as its keys, for files held in memory. */
export async function imported(atlantis: string | object, files: Files) {
  const source = typeof atlantis === "string" ? atlantis : stringify({ version: 3, ...atlantis });
  const parsed = parseYaml(source, "atlantis.yaml", AtlantisFile);
  if (!parsed.ok) throw new Error(JSON.stringify(parsed.problems));
  const report = new Report("atlantis.yaml", lineFinder(source));
  const result = await convert(parsed.value, treeOf(files), context, report);
  if (!result.ok) throw new Error(JSON.stringify(result.problems));
  const config = parse(result.value, { maxAliasCount: -1 });
  return {
    text: result.value,
    config,
    entries: Object.fromEntries((config.stacks ?? []).map(({ path, ...keys }) => [path, keys])),
    notes: report.notes().map(({ line, summary, remedy }) => `${line}: ${summary} ${remedy}`),
    files: { ...files, "planlock.yml": result.value },
  };
}
