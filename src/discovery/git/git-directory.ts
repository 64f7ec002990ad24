import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** Each key as git spells it, such as `remote.origin.url`. */
export type GitSettings = readonly (readonly [key: string, value: string])[];

interface GitDirectory {
  /** A commit, or `ref: ` and a branch. */
  head: string;
  /** The object store that it borrows: absolute, or from its own `objects`. */
  objects?: string | undefined;
  packedRefs?: Buffer;
  settings?: GitSettings;
}

function quoted(text: string): string {
  return `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}

function configText(settings: GitSettings): string {
  return settings
    .map(([key, value]) => {
      const [section, ...middle] = key.split(".");
      const name = middle.pop();
      return `[${section}${middle.length > 0 ? ` ${quoted(middle.join("."))}` : ""}]\n\t${name} = ${quoted(value)}\n`;
    })
    .join("");
}

/** What `git init` would make, but with no hook. It blocks, since a process or the thread pool would cost more. */
export function writeGitDirectory(path: string, { head, objects, packedRefs, settings = [] }: GitDirectory): void {
  for (const part of ["objects/info", "refs"]) mkdirSync(join(path, part), { recursive: true });
  writeFileSync(join(path, "HEAD"), `${head}\n`);
  const core: GitSettings = [
    ["core.repositoryformatversion", "0"],
    ["core.filemode", "true"],
    ["core.bare", "false"],
  ];
  writeFileSync(join(path, "config"), configText([...core, ...settings]));
  if (objects !== undefined) writeFileSync(join(path, "objects/info/alternates"), `${quoted(objects)}\n`);
  if (packedRefs !== undefined) writeFileSync(join(path, "packed-refs"), packedRefs);
}

/** Settings as variables, so that no file and no argument holds them. */
export function settingsEnvironment(settings: GitSettings): Record<string, string> {
  const environment: Record<string, string> = { GIT_CONFIG_COUNT: String(settings.length) };
  for (const [index, [key, value]] of settings.entries()) {
    environment[`GIT_CONFIG_KEY_${index}`] = key;
    environment[`GIT_CONFIG_VALUE_${index}`] = value;
  }
  return environment;
}
