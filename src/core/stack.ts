import { z } from "zod";

export const Sha = z.string().regex(/^[0-9a-f]{40}([0-9a-f]{24})?$/);

/** A hash of where a state lives: its backend and workspace. */
export const StateId = z.string().regex(/^[0-9a-f]{16}$/);

/** A tree and the settings that go with it, pinned so that any worker can rebuild both. */
export const Code = z.object({
  /** The default branch's commit, whose planlock.yml gives the rules. */
  rules: Sha,
  base: Sha,
  /** Merged onto `base`; null means `base` as it is. */
  head: Sha.nullable(),
});
export type Code = z.infer<typeof Code>;

const SecretNames = z.record(z.string(), z.string());

export const DEFAULT_POOL = "default";
export const PoolName = z.string().regex(/^[a-z0-9][a-z0-9_-]{0,39}$/);

/** How a stack is run, with placeholders filled in. */
export const Settings = z.object({
  binary: z.string(),
  workspace: z.string().nullable(),
  backend: z.record(z.string(), z.json()),
  vars: z.record(z.string(), z.json()),
  /** From the repository root. */
  varFiles: z.array(z.string()),
  /** These four map a variable's name to the name of one of the operator's secrets. A phase's own wins over `env`. */
  env: SecretNames,
  planEnv: SecretNames,
  applyEnv: SecretNames,
  secretVars: SecretNames,
  parallelism: z.int().nullable(),
  timeoutMs: z.int(),
  requireLockFile: z.boolean(),
});
export type Settings = z.infer<typeof Settings>;

/** How a stack is judged. These come from the default branch alone. */
export const Rules = z.object({
  maxDestroy: z.int(),
  approvals: z.int(),
  /** Lower-case logins and `org/team` names. Empty means anyone with write access. */
  approvers: z.array(z.string()),
  appliers: z.array(z.string()),
  /** Branch names or globs. Null means the default branch. */
  applyBranches: z.array(z.string()).nullable(),
  planTtlMs: z.int(),
  /** Which workers run it. */
  pools: z.object({ plan: PoolName, apply: PoolName }),
});
export type Rules = z.infer<typeof Rules>;

/** A stack that a change affects. */
export const Stack = z.object({
  /** `path`, or `path:removed` for a state whose directory now points at another one. */
  id: z.string(),
  path: z.string(),
  state: StateId,
  /** Covers every input that can change the plan. A removal has a digest of its own. */
  digest: z.string(),
  /** Why it is planned, as a clause: "its module `modules/vpc/main.tf` changed". */
  reason: z.string(),
  /** Planned as a destroy, from `code` that still has it. */
  removed: z.boolean(),
  code: Code,
  settings: Settings,
  rules: Rules,
});
export type Stack = z.infer<typeof Stack>;
