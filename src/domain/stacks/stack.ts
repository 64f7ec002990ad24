import { z } from "zod";
import { Policies, Probe, Schedule, Wave } from "../rollouts/rollout.ts";
import { RULE_SETTINGS } from "../settings/rule-settings.ts";
import { EngineChoice } from "./engine.ts";
import { Links, StateId } from "./links.ts";
import { PoolName } from "./pool.ts";
import { VersionFloor } from "./version-floor.ts";

export const Sha = z.string().regex(/^[0-9a-f]{40}([0-9a-f]{24})?$/);

export { StateId };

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

/** A root module that comes as a .tgz. */
export const Package = z.object({ url: z.string(), sha256: z.string(), moduleDir: z.string().nullable() });
export type Package = z.infer<typeof Package>;

/** How a stack is run, with placeholders filled in. */
export const Settings = z.object({
  binary: z.string(),
  /** What chose `binary` when the key did not. The state's last writer can then overrule it. */
  binaryFrom: z
    .object({
      source: z.enum([
        "version-file",
        "tool-versions",
        "unit",
        "tofu-files",
        "lock-file",
        "required-version",
        "backend",
        "language",
        "state",
        "default",
      ]),
      /** From the repository root. */
      file: z.string().optional(),
    })
    .optional(),
  /** The pin that version files give the other of OpenTofu and Terraform, should the state be that one's. */
  otherBinaryVersion: z.string().optional(),
  /** Each `required_version` of the root module. */
  requiredVersions: z.array(z.string()).optional(),
  /** A version, a range or a word such as `latest`. */
  binaryVersion: z.string().optional(),
  terragruntVersion: z.string().optional(),
  /** Only on a stack that a change has made differ from the default branch's. */
  versionFloors: z.array(VersionFloor).optional(),
  /** The one setting that is a rule: no pull request has a say in it. */
  engine: EngineChoice.optional(),
  /** Discovery saw the unit's `engine` block, and honoured it or said why not. A plan refuses any other. */
  engineBlockJudged: z.literal(true).optional(),
  /** The units whose `exclude_dependencies` may have Terragrunt skip this one. */
  excludedBy: z.array(z.object({ path: z.string(), generatedBy: z.string().nullable() })).optional(),
  /** The unit has a terragrunt.autoinclude.hcl, so a Terragrunt that ignores one must not plan it. */
  autoincluded: z.literal(true).optional(),
  workspace: z.string().nullable(),
  backend: z.record(z.string(), z.json()),
  /** Files for `-backend-config`, from the repository root. `backend` wins over them. */
  backendFiles: z.array(z.string()).optional(),
  /** Environment variables whose values are no secrets. */
  envValues: z.record(z.string(), z.string()).optional(),
  vars: z.record(z.string(), z.json()),
  /** From the repository root. */
  varFiles: z.array(z.string()),
  /** These four map a variable's name to the name of one of the operator's secrets. A phase's own wins over `env`. */
  env: SecretNames,
  planEnv: SecretNames,
  applyEnv: SecretNames,
  secretVars: SecretNames,
  /** The name of one of the operator's identities. */
  identity: z.string().optional(),
  parallelism: z.int().nullable(),
  timeoutMs: z.int(),
  requireLockFile: z.boolean(),
  source: Package.nullable(),
});
export type Settings = z.infer<typeof Settings>;

/** How a stack is judged. These come from the default branch alone. */
export const Rules = z.object({
  ...RULE_SETTINGS,
  /** Which workers run it. */
  pools: z.object({ plan: PoolName, apply: PoolName }),
  /** Its id on the default branch, so that a move or a new name gets it out of no freeze. */
  knownAs: z.string().nullable(),
  /** Null for a stack that is no target, or whose directory has no waves. */
  wave: Wave.nullable(),
  probes: z.array(Probe),
  policies: Policies.nullable(),
  drift: Schedule.nullable(),
  /** The key that keeps it from being planned, for this change, until someone asks. */
  onRequest: z.enum(["autoplan", "when_modified"]).optional(),
});
export type Rules = z.infer<typeof Rules>;

/** A stack that a change affects. */
export const Stack = z.object({
  /** `path` or `path@target`, followed by `:removed` for a state whose name now leads to another one. */
  id: z.string(),
  path: z.string(),
  kind: z.enum(["module", "terragrunt"]),
  /** The `terragrunt.stack.hcl` whose expansion makes the directory, from the repository root. */
  generatedBy: z.string().nullable(),
  target: z.object({ name: z.string(), labels: z.record(z.string(), z.string()) }).nullable(),
  state: StateId,
  /** Where the state is, for people to read, with `…` for what discovery cannot know. */
  address: z.string().optional(),
  /** Where it was when checkouts were named `tree`, if that differs. */
  formerAddress: z.string().optional(),
  /** For a removed stack: the states of the new stacks that seem to take its place. */
  successors: z.array(StateId).optional(),
  /** For a removed stack: the states of remaining stacks whose addresses may be other spellings of its own. */
  respellings: z.array(StateId).optional(),
  /** For a removed stack: the states of remaining stacks that are like it, and may have a copy of its own. */
  peers: z.array(StateId).optional(),
  /** The other stack that now has the state that this one has on the base branch. */
  stateTakenBy: z.string().optional(),
  /** For a removed stack whose directory still declares resources. */
  codeRemains: z.literal(true).optional(),
  /** Where part of the address is unknown: the id under which the stack is inspected as the base branch has it. */
  baseState: StateId.optional(),
  /** For a new stack: the states of the others whose addresses may be other spellings of its own. */
  lookalikes: z.array(StateId).optional(),
  /** Covers every input that can change the plan, but for upstream outputs. A removal has a digest of its own. */
  digest: z.string(),
  /** Why it is planned, as a clause: "its module `modules/vpc/main.tf` changed". */
  reason: z.string(),
  /** False for a stack that only reads an affected one, and so is affected only if what it reads changes. */
  direct: z.boolean(),
  /** Planned as a destroy, from `code` that still has it. */
  removed: z.boolean(),
  code: Code,
  settings: Settings,
  rules: Rules,
  links: Links,
  /** The submodules, and files that a checkout lacks, which it may read. A run without one of them fails. */
  needs: z.array(z.string()).optional(),
});
export type Stack = z.infer<typeof Stack>;

/** The id that a stack had before discovery listed it as `ID:removed` or `ID:removed-2`. */
export function withoutRemovedSuffix(id: string): string {
  return id.replace(/:removed(-\d+)?$/, "");
}
