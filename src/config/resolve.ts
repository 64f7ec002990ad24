import { posix } from "node:path";
import type { Rules, Settings } from "../core/stack.ts";
import { glob, tidyPath, tidyPattern } from "./patterns.ts";
import { fill, fillEach, type Placeholders } from "./placeholders.ts";
import type { RepositoryConfig, StackKeys } from "./repository.ts";

/** The keys that a pull request's own copy sets for a stack that the default branch already has. */
export const PR_MAY_SET: readonly string[] = ["vars", "var_files", "watch"];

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

  /** Later entries win. `vars` and `backend` are merged name by name; a list is replaced whole. */
  keysFor(path: string): StackKeys {
    return this.#entries
      .filter((entry) => entry.matches(path))
      .reduce<StackKeys>(
        (sum, { keys }) => ({
          ...sum,
          ...keys,
          vars: { ...sum.vars, ...keys.vars },
          backend: { ...sum.backend, ...keys.backend },
        }),
        { vars: {}, backend: {}, ...this.raw },
      );
  }
}

export function withProposals(trusted: StackKeys, proposed: StackKeys): StackKeys {
  return { ...trusted, vars: proposed.vars, var_files: proposed.var_files, watch: proposed.watch };
}

export function rulesOf(keys: StackKeys): Rules {
  return {
    maxDestroy: keys.max_destroy ?? 0,
    approvals: keys.approvals ?? 1,
    approvers: keys.approvers ?? [],
    appliers: keys.appliers ?? [],
    applyBranches: keys.apply_branches ?? null,
    pools: { plan: "default", apply: "default" },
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
    env: {},
    planEnv: {},
    applyEnv: {},
    secretVars: {},
    parallelism: keys.parallelism ?? null,
    timeoutMs: keys.timeout ?? 3_600_000,
    requireLockFile: keys.require_lock_file ?? false,
  };
}

export function watchOf(keys: StackKeys, names: Placeholders): string[] {
  return (keys.watch ?? []).map((pattern) => tidyPattern(fill(pattern, names)));
}
