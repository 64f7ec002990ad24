import { Config } from "../../config/repository/config.ts";
import { CONFIG_FILES, parseConfig } from "../../config/repository/repository.ts";
import { MAX_YAML_BYTES, yamlTooLarge } from "../../config/yaml/yaml.ts";
import type { Checked } from "../../domain/text/problem.ts";
import { sameEntry, type Tree } from "../git/tree.ts";

interface ConfigFile {
  /** Null when the tree has none, which is valid and sets nothing. */
  file: string | null;
  config: Checked<Config>;
}

export function sameConfig(a: Tree, b: Tree): boolean {
  return CONFIG_FILES.every((name) => sameEntry(a.entries.get(name), b.entries.get(name)));
}

export async function readConfig(tree: Tree): Promise<ConfigFile> {
  const [file, second] = CONFIG_FILES.filter((name) => tree.entries.has(name));
  if (file === undefined) return { file: null, config: { ok: true, value: new Config() } };
  const refuse = (summary: string, remedy: string): ConfigFile => ({
    file,
    config: { ok: false, problems: [{ summary, remedy, file }] },
  });
  if (second !== undefined) return refuse("Both `planlock.yml` and `planlock.yaml` exist.", "Keep one of them.");

  const { kind, size = 0 } = tree.entries.get(file) ?? {};
  // Through a link, the rules could change without a change to the file that reviewers guard.
  if (kind === "symlink" || kind === "submodule") return refuse(`The file is a ${kind}.`, "Make it a regular file.");
  if (size > MAX_YAML_BYTES) return { file, config: { ok: false, problems: [yamlTooLarge(file)] } };
  const [bytes = ""] = await tree.read([file]);
  const parsed = parseConfig(bytes, file);
  return { file, config: parsed.ok ? { ok: true, value: new Config(parsed.value, file, bytes) } : parsed };
}
