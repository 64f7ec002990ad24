import type { z } from "zod";
import { code } from "../../domain/text/text.ts";
import { refuse } from "../yaml/schema-issues.ts";
import { BUILT_IN, checkUse, type Placeholders, type Use, usesIn, valueOf } from "./placeholders.ts";
import { splitTarget } from "./stack-ids.ts";
import type { StackKeys } from "./stack-keys.ts";

/** What no single value of planlock.yml shows to be wrong. */

const TEMPLATES = [
  "workspace",
  "backend",
  "backend_files",
  "vars",
  "var_files",
  "watch",
  "depends_on",
  "probes",
  "identity",
] as const;
const NAMED_TEMPLATES = [
  "env_values",
  "env",
  "plan_env",
  "apply_env",
  "secret_vars",
  "inputs",
  "targets_from",
] as const;

function placeholdersIn(keys: StackKeys): Use[] {
  return [
    ...TEMPLATES.flatMap((key) => usesIn(keys[key], [key])),
    // In these, a name with null beside it is being taken away.
    ...NAMED_TEMPLATES.flatMap((key) => usesIn(keys[key], [key])).filter(({ form }) => form !== "unquoted"),
  ];
}

/** The placeholders for which one stack has no value. `targets_from` is one for all the targets of a directory. */
export function unfilledIn(keys: StackKeys, names: Placeholders): Use[] {
  return placeholdersIn(keys).filter(
    ({ word, form, path }) =>
      form === "plain" && valueOf(word, path[0] === "targets_from" ? { ...names, target: null } : names) === undefined,
  );
}

const VARIABLE_KEYS = ["vars", "inputs", "secret_vars"] as const;

export interface Clash {
  name: string;
  keys: [first: (typeof VARIABLE_KEYS)[number], second: string];
}

/** The binary would take one value and pass over the other without a word. */
export function givenTwice(keys: Pick<StackKeys, (typeof VARIABLE_KEYS)[number]>): Clash[] {
  const givers = new Map<string, (typeof VARIABLE_KEYS)[number]>();
  const clashes: Clash[] = [];
  for (const key of VARIABLE_KEYS) {
    for (const [name, value] of Object.entries(keys[key] ?? {})) {
      if (value === null && key !== "vars") continue;
      const first = givers.get(name);
      if (first === undefined) givers.set(name, key);
      else clashes.push({ name, keys: [first, key] });
    }
  }
  return clashes;
}

export function checkEntry(keys: StackKeys & { path?: string }, context: z.RefinementCtx): void {
  const clash = (path: string[], predicate: string): void => refuse(context, "Keep one of them.", predicate, path);

  for (const { name, keys: both } of givenTwice(keys)) clash([both[0], name], `is also in ${code(both[1])}`);
  for (const [name, value] of Object.entries(keys.env_values ?? {})) {
    if (value === null) continue;
    if (keys.env?.[name]) clash(["env_values", name], "is also in `env`");
    if (name === "TF_WORKSPACE" && keys.workspace && keys.workspace !== value) {
      clash(["env_values", name], "is not the same as `workspace`");
    }
  }
  if (keys.targets !== undefined && keys.targets_from) clash(["targets_from"], "stands beside `targets`");
  for (const key of ["targets", "targets_from", "waves"] as const) {
    if (keys[key] === undefined || splitTarget(keys.path ?? "") === null) continue;
    refuse(context, "Move it to an entry whose `path` has no `@target`.", "is in the entry for a target", [key]);
  }
}

/** Any label in the file passes here. Whether a stack has the labels that it uses is for discovery to say. */
export function checkPlaceholders(file: StackKeys & { stacks?: StackKeys[] }, context: z.RefinementCtx): void {
  const entries = [file, ...(file.stacks ?? [])];
  const labels = entries.flatMap(({ targets = [] }) => targets.flatMap((target) => Object.keys(target.labels)));
  const known = new Set([...BUILT_IN, ...labels]);
  // A complaint quotes the placeholder, so none is made where it could be part of a credential.
  const faulty = new Set(context.issues.map(({ path = [] }) => path.slice(0, path[0] === "stacks" ? 3 : 1).join(".")));
  for (const [index, keys] of entries.entries()) {
    const at = index === 0 ? [] : ["stacks", index - 1];
    for (const use of placeholdersIn(keys)) {
      if (!faulty.has([...at, use.path[0]].join("."))) checkUse({ ...use, path: [...at, ...use.path] }, known, context);
    }
  }
}
