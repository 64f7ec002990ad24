import { posix } from "node:path";
import { ruleSettingsIn } from "../../domain/settings/rule-settings.ts";
import type { Limits } from "../../domain/stacks/discovery.ts";
import { boundedRules } from "../../domain/stacks/operator-limits.ts";
import { DEFAULT_POOL } from "../../domain/stacks/pool.ts";
import type { Rules, Settings } from "../../domain/stacks/stack.ts";
import type { SecretMapping } from "../operator/secret-fields.ts";
import { givenTwice } from "./cross-checks.ts";
import { choiceOf } from "./engine-fields.ts";
import type { OutputName } from "./layer-fields.ts";
import { tidyPath, tidyPattern } from "./patterns.ts";
import { fill, fillEach, type Placeholders } from "./placeholders.ts";
import { ruleKeys, StackKeys } from "./stack-keys.ts";

/** Each key that names secrets, with its name in `Settings`. */
export const SECRET_KEYS = [
  ["env", "env"],
  ["plan_env", "planEnv"],
  ["apply_env", "applyEnv"],
  ["secret_vars", "secretVars"],
] as const;

/** The same for the keys that a version file can stand for. */
export const TOOL_KEYS = [
  ["binary", "binary"],
  ["binary_version", "binaryVersion"],
  ["terragrunt_version", "terragruntVersion"],
] as const;

const SETTING_KEYS = StackKeys.keyof().options.filter((key) => !(key in ruleKeys));

function listsWorkspaces({ targets_from: list }: StackKeys): boolean {
  return list !== undefined && list !== null && "workspaces" in list;
}

/** The keys that count for a stack that the default branch has. No list makes a rule the pull request's to set. */
export function withProposals(trusted: StackKeys, proposed: StackKeys, prMaySet: readonly string[]): StackKeys {
  const settable = SETTING_KEYS.filter((key) => prMaySet.includes(key));
  const differing = settable.filter((key) => proposed[key] !== trusted[key]);
  const keys: StackKeys = { ...trusted, ...Object.fromEntries(differing.map((key) => [key, proposed[key]])) };
  if (keys.targets !== undefined && keys.targets_from) {
    keys[prMaySet.includes("targets") ? "targets" : "targets_from"] = undefined;
  }
  // Writing listed workspaces out under `targets` leaves each where it is, so that needs no merge first.
  if (listsWorkspaces(trusted) && proposed.workspace === "{target}") keys.workspace = proposed.workspace;
  // A variable that is moving to a key that the pull request may not set keeps its value until the merge, or that
  // change could never pass a plan.
  const waiting = {
    secret_vars: prMaySet.includes("secret_vars") ? {} : proposed.secret_vars,
    inputs: prMaySet.includes("inputs") ? {} : proposed.inputs,
  };
  const moving = new Set(givenTwice({ ...waiting, vars: trusted.vars }).map(({ name }) => name));
  const kept = Object.entries(trusted.vars ?? {}).filter(([name]) => moving.has(name));
  const keptInputs = Object.entries(trusted.inputs ?? {}).filter(([name]) => waiting.secret_vars?.[name]);
  return {
    ...keys,
    vars: { ...keys.vars, ...Object.fromEntries(kept) },
    inputs: { ...keys.inputs, ...Object.fromEntries(keptInputs) },
  };
}

/** The rules that depend on nothing but the keys. */
export function rulesOf(keys: StackKeys, limits: Limits): Omit<Rules, "knownAs" | "wave" | "probes" | "policies"> {
  return {
    ...boundedRules(ruleSettingsIn(keys), limits),
    pools: keys.pool ?? { plan: DEFAULT_POOL, apply: DEFAULT_POOL },
    drift: keys.drift ?? null,
    ...(keys.autoplan === false && { onRequest: "autoplan" }),
  };
}

export function settingsOf(keys: StackKeys, names: Placeholders): Settings {
  const envValues = plainValues(keys, names);
  const listed = listsWorkspaces(keys) ? "{target}" : undefined;
  const written = listed === undefined ? keys.workspace : names.target ? listed : "default";
  const workspace = written ? fill(written, names) : envValues["TF_WORKSPACE"] || "default";
  if ("TF_WORKSPACE" in envValues) envValues["TF_WORKSPACE"] = workspace;
  const backendFiles = filesOf(keys.backend_files, names);
  return {
    binary: keys.binary ?? "tofu",
    ...(keys.engine && { engine: choiceOf(keys.engine) }),
    workspace: workspace === "default" ? null : workspace,
    backend: fillEach(keys.backend ?? {}, names),
    vars: fillEach(keys.vars ?? {}, names),
    varFiles: filesOf(keys.var_files, names),
    env: secretNames(keys.env, names),
    planEnv: secretNames(keys.plan_env, names),
    applyEnv: secretNames(keys.apply_env, names),
    secretVars: secretNames(keys.secret_vars, names),
    parallelism: keys.parallelism ?? null,
    timeoutMs: keys.timeout ?? 3_600_000,
    requireLockFile: keys.require_lock_file ?? false,
    source: keys.source
      ? { url: keys.source.url, sha256: keys.source.sha256, moduleDir: keys.source.module_dir ?? null }
      : null,
    // Left out when empty, so that a stack without them is stored and hashed as it always was.
    ...(backendFiles.length > 0 && { backendFiles }),
    ...(Object.keys(envValues).length > 0 && { envValues }),
    ...(keys.identity && { identity: grantName(keys.identity, names) }),
  };
}

function filesOf(files: readonly string[] = [], names: Placeholders): string[] {
  return files
    .map((file) => fill(file, names).replaceAll("\\", "/"))
    .map((file) => tidyPath(file.startsWith("/") ? file : posix.join(names.stack, file)));
}

function plainValues(keys: StackKeys, names: Placeholders): Record<string, string> {
  const given = Object.entries(keys.env_values ?? {});
  return Object.fromEntries(given.flatMap(([name, value]) => (value === null ? [] : [[name, fill(value, names)]])));
}

/** The plain values that every phase is sure to see. A secret of the same name wins over one. */
export function knownEnvironment(settings: Settings): Map<string, string> {
  const { envValues = {}, env, planEnv, applyEnv, secretVars } = settings;
  const known = new Map(Object.entries(envValues));
  for (const name of Object.keys({ ...env, ...planEnv, ...applyEnv })) known.delete(name);
  for (const name of Object.keys(secretVars)) known.delete(`TF_VAR_${name}`);
  return known;
}

/** The name of a secret or an identity has no `/` or `@`, so those of a stack's id become dashes. */
function grantName(name: string, names: Placeholders): string {
  return fill(name, names).replace(/[/@]/g, "-");
}

function secretNames(mapping: SecretMapping | undefined, names: Placeholders): Record<string, string> {
  const given = Object.entries(mapping ?? {}).flatMap(([variable, name]): [string, string][] =>
    name === null ? [] : [[variable, grantName(name, names)]],
  );
  return Object.fromEntries(given);
}

export function watchOf(keys: StackKeys, names: Placeholders): string[] {
  return (keys.watch ?? []).map((pattern) => tidyPattern(fill(pattern, names)));
}

/** What planlock.yml says of a stack's place among the others, with placeholders filled in. */
export interface Wiring {
  dependsOn: string[];
  inputs: (OutputName & { variable: string })[];
  targetsFrom: OutputName | null;
  /** The patterns of `targets_from`, where that lists the backend's workspaces. */
  workspaces: string[] | null;
  outputs: string[];
}

export function wiringOf(keys: StackKeys, names: Placeholders): Wiring {
  const filled = ({ from, output }: OutputName, values: Placeholders): OutputName => ({
    from: tidyPath(fill(from, values)),
    output,
  });
  const list = keys.targets_from;
  return {
    dependsOn: (keys.depends_on ?? []).map((name) => tidyPath(fill(name, names))),
    inputs: Object.entries(keys.inputs ?? {})
      .flatMap(([variable, ref]) => (ref === null ? [] : [{ variable, ...filled(ref, names) }]))
      .toSorted((a, b) => (a.variable < b.variable ? -1 : 1)),
    targetsFrom: list && "from" in list ? filled(list, { ...names, target: null }) : null,
    workspaces:
      list && "workspaces" in list ? list.workspaces.map((each) => fill(each, { ...names, target: null })) : null,
    outputs: [...new Set(keys.outputs)].toSorted(),
  };
}
