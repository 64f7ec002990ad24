import { posix } from "node:path";
import type { Limits } from "../core/discovery.ts";
import { DEFAULT_POOL, type Rules, type Settings } from "../core/stack.ts";
import { glob, tidyPath, tidyPattern } from "./patterns.ts";
import { fill, fillEach, type Placeholders } from "./placeholders.ts";
import { givenTwice, type RepositoryConfig, ruleKeys, StackKeys } from "./repository.ts";
import type { SecretMapping } from "./secret-fields.ts";

/** Each key that names secrets, with its name in `Settings`. */
export const SECRET_KEYS = [
  ["env", "env"],
  ["plan_env", "planEnv"],
  ["apply_env", "applyEnv"],
  ["secret_vars", "secretVars"],
] as const;

const SETTING_KEYS = StackKeys.keyof().options.filter((key) => !(key in ruleKeys));

/** A valid planlock.yml, ready to be asked about many directories. */
export class Config {
  readonly raw: RepositoryConfig;
  /** Each `stacks[].path` as written. One that is a directory's exact path makes it a stack. */
  readonly named: ReadonlySet<string>;
  readonly #entries: { matches: (path: string) => boolean; keys: StackKeys }[];

  constructor(raw: RepositoryConfig = {}) {
    this.raw = raw;
    this.#entries = (raw.stacks ?? []).map((keys) => ({ matches: glob(keys.path), keys }));
    this.named = new Set(raw.stacks?.map((entry) => entry.path));
  }

  /** Later entries win. Variables, secrets and `backend` are merged name by name; all else is replaced whole. */
  keysFor(path: string): StackKeys {
    return this.#entries
      .filter((entry) => entry.matches(path))
      .reduce<StackKeys>(
        (sum, { keys }) => ({
          ...sum,
          ...keys,
          vars: { ...sum.vars, ...keys.vars },
          backend: { ...sum.backend, ...keys.backend },
          env: { ...sum.env, ...keys.env },
          plan_env: { ...sum.plan_env, ...keys.plan_env },
          apply_env: { ...sum.apply_env, ...keys.apply_env },
          secret_vars: { ...sum.secret_vars, ...keys.secret_vars },
        }),
        { vars: {}, backend: {}, env: {}, plan_env: {}, apply_env: {}, secret_vars: {}, ...this.raw },
      );
  }
}

/** The keys that count for a stack that the default branch has. No list makes a rule the pull request's to set. */
export function withProposals(trusted: StackKeys, proposed: StackKeys, prMaySet: readonly string[]): StackKeys {
  const settable = SETTING_KEYS.filter((key) => prMaySet.includes(key));
  const keys: StackKeys = { ...trusted, ...Object.fromEntries(settable.map((key) => [key, proposed[key]])) };
  if (prMaySet.includes("secret_vars")) return keys;
  // A variable that is becoming a secret keeps its value until the merge, or that change could never pass a plan.
  const becoming = new Set(givenTwice({ vars: trusted.vars, secret_vars: proposed.secret_vars }));
  const kept = Object.entries(trusted.vars ?? {}).filter(([name]) => becoming.has(name));
  return { ...keys, vars: { ...keys.vars, ...Object.fromEntries(kept) } };
}

export function rulesOf(keys: StackKeys, limits: Limits): Rules {
  return {
    maxDestroy: Math.min(keys.max_destroy ?? 0, limits.maxDestroyCeiling ?? Infinity),
    approvals: Math.max(keys.approvals ?? 1, limits.minApprovals),
    approvers: keys.approvers ?? [],
    appliers: keys.appliers ?? [],
    applyBranches: keys.apply_branches ?? null,
    pools: keys.pool ?? { plan: DEFAULT_POOL, apply: DEFAULT_POOL },
    planTtlMs: keys.plan_ttl ?? 24 * 3_600_000,
  };
}

export function settingsOf(keys: StackKeys, names: Placeholders): Settings {
  const workspace = fill(keys.workspace ?? "default", names);
  return {
    binary: keys.binary ?? "tofu",
    workspace: workspace === "default" ? null : workspace,
    backend: fillEach(keys.backend ?? {}, names),
    vars: fillEach(keys.vars ?? {}, names),
    varFiles: (keys.var_files ?? [])
      .map((file) => fill(file, names).replaceAll("\\", "/"))
      .map((file) => tidyPath(file.startsWith("/") ? file : posix.join(names.stack, file))),
    env: secretNames(keys.env, names),
    planEnv: secretNames(keys.plan_env, names),
    applyEnv: secretNames(keys.apply_env, names),
    secretVars: secretNames(keys.secret_vars, names),
    parallelism: keys.parallelism ?? null,
    timeoutMs: keys.timeout ?? 3_600_000,
    requireLockFile: keys.require_lock_file ?? false,
    source: null,
  };
}

/** A secret's name has no slashes, so those of a stack's path become dashes. */
function secretNames(mapping: SecretMapping | undefined, names: Placeholders): Record<string, string> {
  const given = Object.entries(mapping ?? {}).flatMap(([variable, name]): [string, string][] =>
    name === null ? [] : [[variable, fill(name, names).replaceAll("/", "-")]],
  );
  return Object.fromEntries(given);
}

export function watchOf(keys: StackKeys, names: Placeholders): string[] {
  return (keys.watch ?? []).map((pattern) => tidyPattern(fill(pattern, names)));
}
