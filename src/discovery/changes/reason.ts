import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { pathFilter } from "../../config/repository/patterns.ts";
import { SECRET_KEYS, TOOL_KEYS } from "../../config/repository/resolve.ts";
import { modifiedFilter } from "../../config/repository/when-modified.ts";
import { code, plural } from "../../domain/text/text.ts";
import { sameEntry } from "../git/tree.ts";
import { isConfigFile, type Role } from "../inputs/input-set.ts";
import type { Root } from "../roots/root.ts";
import type { TreeScan } from "../roots/tree-scan.ts";
import { mayBeSameState } from "../states/state.ts";
import type { Change } from "./change.ts";

const SUBJECTS: Readonly<Record<Role, string>> = {
  own: "its file",
  module: "its module",
  link: "its linked file",
  "var-file": "its variable file",
  "backend-file": "its backend file",
  read: "its input file",
  candidate: "its input file",
  watch: "its watched file",
  version: "its version file",
};

const SETTINGS = [
  ...TOOL_KEYS,
  ["workspace", "workspace"],
  ["backend", "backend"],
  ["backend_files", "backendFiles"],
  ["env_values", "envValues"],
  ["identity", "identity"],
  ["vars", "vars"],
  ["var_files", "varFiles"],
  ...SECRET_KEYS,
] as const;

const WIRING = [
  ["inputs", "inputs"],
  ["outputs", "outputs"],
  ["targets_from", "targetsFrom"],
  ["targets_from", "workspaces"],
] as const;

/** Why a stack is affected, as a clause, or null when it is not. */
export async function reasonFor(root: Root, { base, merged, paths }: Change): Promise<string | null> {
  const before = base.match(root);
  if (before === undefined) {
    const replaced = base.at(root.id);
    if (replaced?.state.certain === false) return "its configuration was repaired";
    if (root.wiring.workspaces !== null && isDeepStrictEqual(replaced?.wiring.workspaces, root.wiring.workspaces))
      return "it points at another state";
    if (root.kind === "targets")
      return base.within(root.path).length > 0 ? "its `targets_from` setting changed" : "it is new";
    if (replaced?.kind === "targets") return "it no longer has `targets_from`";
    if (replaced?.kind === "terragrunt" && mayBeSameState(replaced.state, root.state))
      return "its backend changed, in a part that cannot be known";
    if (replaced !== undefined) return "it points at another state";
    // A module or a unit's template that has lost its last user looks like a root, and nobody asked for it to be planned.
    const file = posix.join(root.path, "terragrunt.hcl");
    const asItWas =
      root.kind === "module" ? !root.state.durable : base.tree.entries.has(file) && base.within(root.path).length === 0;
    const abandoned =
      asItWas && root.target === null && base.found.called.has(root.path) && !merged.own.named.has(root.path);
    return abandoned ? null : "it is new";
  }
  const [was, now] = [await base.inputs(before), await merged.inputs(root)];
  if (was.trigger === now.trigger) return null;
  if (before.id !== root.id) return `it ${before.path === root.path ? "was renamed" : "moved"} from ${code(before.id)}`;
  if (before.kind !== root.kind) return `it is ${root.kind === "terragrunt" ? "now" : "no longer"} a Terragrunt unit`;
  if (!isDeepStrictEqual(before.settings.source, root.settings.source)) return packageReason(before, root);

  const changed = [...new Map([...now.files, ...was.files])].filter(
    ([path]) =>
      !sameEntry(base.tree.entries.get(path), merged.tree.entries.get(path)) &&
      [was, now].some(({ files, passedOver }) => files.has(path) && !passedOver.has(path)),
  );
  const [first] = changed;
  if (first !== undefined) {
    const [path, role] = first;
    const verb = !base.tree.entries.has(path) ? "was added" : merged.tree.entries.has(path) ? "changed" : "was deleted";
    const more = changed.length > 1 ? `, with ${plural(changed.length - 1, "other input")}` : "";
    const doubt = now.widened.get(path) ?? was.widened.get(path);
    if (doubt !== undefined) return `${code(path)} ${verb}${more}, and may be an input because ${doubt}`;
    return `${SUBJECTS[role]} ${code(path)} ${verb}${more}`;
  }
  const setting = SETTINGS.find(([, name]) => !isDeepStrictEqual(before.settings[name], root.settings[name]));
  if (setting !== undefined) return `its ${code(setting[0])} setting changed`;
  const wired = WIRING.find(([, name]) => !isDeepStrictEqual(before.wiring[name], root.wiring[name]));
  if (wired !== undefined) return `its ${code(wired[0])} setting changed`;
  const anywhere = paths.find((path) => !isConfigFile(path) && !merged.codebase.isPolicy(path));
  const everything = now.everything ?? was.everything;
  if (everything !== null && anywhere !== undefined)
    return `${code(anywhere)} changed, and every file counts because ${everything}`;
  if (root.kind === "targets") return "the settings of its targets changed";
  return isDeepStrictEqual(before.watch, root.watch)
    ? "the set of files that it owns changed"
    : "its `watch` setting changed";
}

/** Whether a stack that was there before is affected only through files that its `when_modified` leaves out. */
export function isOutsideWhenModified(root: Root, { base, paths }: Change): boolean {
  const patterns = root.keys.when_modified;
  if (!patterns || base.match(root)?.id !== root.id) return false;
  const [{ matches }, watched] = [modifiedFilter(root.path, patterns), pathFilter(root.watch)];
  return !paths.some((path) => isConfigFile(path) || matches(path) || watched(path));
}

function packageReason({ settings: { source: was } }: Root, { settings: { source: now } }: Root): string {
  if (was === null || now === null) return `it ${now === null ? "no longer" : "now"} comes from a package`;
  const [from = "", to = ""] = [was, now].map(({ url }) => posix.basename(new URL(url).pathname));
  if (from !== to) return `its package changed from ${code(from)} to ${code(to)}`;
  if (was.url !== now.url) return "the address of its package changed";
  return `the ${was.sha256 === now.sha256 ? "`module_dir`" : "`sha256`"} of its package changed`;
}

export function removalReason(root: Root, merged: TreeScan, applied: boolean): string {
  const now = merged.at(root.id);
  if (root.kind === "targets") {
    const kept = root.wiring.workspaces !== null && now?.wiring.workspaces;
    return kept ? "its directory now points at another backend" : "its `targets_from` was changed or removed";
  }
  if (now !== undefined && now.kind !== "targets") {
    return `${root.target === null ? "its directory" : "its target"} now points at another state`;
  }
  if (merged.within(root.path).length > 0 || merged.effectiveConfig.keysOfDirectory(root.path).targets?.length === 0) {
    return root.target === null ? "its directory now has targets, and none has its state" : "its target was removed";
  }
  if (root.settings.source !== null && !merged.effectiveConfig.keysOfDirectory(root.path).source)
    return "its `source` was removed";
  const generatedBy = root.unit?.generatedBy;
  if (generatedBy) return `${code(generatedBy)} no longer makes it`;
  if (merged.codebase.sourcesIn(root.path).length > 0) {
    return merged.codebase.isIgnoredDirectory(root.path)
      ? "its directory is now ignored"
      : "its directory is no longer a root module";
  }
  return applied
    ? "this pull request applied it, and it is gone from the code"
    : "its directory was deleted, or moved away from its state";
}
