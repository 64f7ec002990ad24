import { isDeepStrictEqual } from "node:util";
import { SECRET_KEYS } from "../../src/config/resolve.ts";
import { code, plural } from "../../src/core/text.ts";
import type { Role } from "./input-set.ts";
import { isConfigFile } from "./input-set.ts";
import type { Root, Survey } from "./survey.ts";
import { sameEntry } from "./tree.ts";

const SUBJECTS: Readonly<Record<Role, string>> = {
  own: "its file",
  module: "its module",
  link: "its linked file",
  "var-file": "its variable file",
  read: "its input file",
  watch: "its watched file",
};

const SETTINGS = [
  ["binary", "binary"],
  ["workspace", "workspace"],
  ["backend", "backend"],
  ["vars", "vars"],
  ["var_files", "varFiles"],
  ...SECRET_KEYS,
] as const;

export interface Change {
  base: Survey;
  merged: Survey;
  paths: readonly string[];
}

/** Why a stack is affected, as a clause, or null when it is not. */
export async function reasonFor(root: Root, { base, merged, paths }: Change): Promise<string | null> {
  const before = base.match(root);
  if (before === undefined) {
    const replaced = base.at(root.path);
    if (replaced?.state.certain === false) return "its configuration was repaired";
    if (replaced !== undefined) return "it points at another state";
    // A module that has lost its last caller looks like a root, and nobody asked for it to be planned.
    const abandoned = !root.state.durable && base.found.called.has(root.path) && !merged.own.named.has(root.path);
    return abandoned ? null : "it is new";
  }
  const [was, now] = [await base.inputs(before), await merged.inputs(root)];
  if (was.digest === now.digest) return null;
  if (before.path !== root.path) return `it moved from ${code(before.path)}`;

  const changed = [...new Map([...now.files, ...was.files])].filter(
    ([path]) => !sameEntry(base.tree.entries.get(path), merged.tree.entries.get(path)),
  );
  const [first] = changed;
  if (first !== undefined) {
    const [path, role] = first;
    const verb = !base.tree.entries.has(path) ? "was added" : merged.tree.entries.has(path) ? "changed" : "was deleted";
    const more = changed.length > 1 ? `, with ${plural(changed.length - 1, "other input")}` : "";
    return `${SUBJECTS[role]} ${code(path)} ${verb}${more}`;
  }
  const setting = SETTINGS.find(([, name]) => !isDeepStrictEqual(before.settings[name], root.settings[name]));
  if (setting !== undefined) return `its ${code(setting[0])} setting changed`;
  const anywhere = paths.find((path) => !isConfigFile(path));
  const everything = now.everything ?? was.everything;
  if (everything !== null && anywhere !== undefined)
    return `${code(anywhere)} changed, and every file counts because ${everything}`;
  return isDeepStrictEqual(before.watch, root.watch)
    ? "the set of files that it owns changed"
    : "its `watch` setting changed";
}

export function removalReason(root: Root, merged: Survey, applied: boolean): string {
  if (merged.at(root.path) !== undefined) return "its directory now points at another state";
  if (merged.codebase.sourcesIn(root.path).length > 0) {
    return merged.codebase.isIgnoredDirectory(root.path)
      ? "its directory is now ignored"
      : "its directory is no longer a root module";
  }
  return applied
    ? "this pull request applied it, and it is gone from the code"
    : "its directory was deleted, or moved away from its state";
}
