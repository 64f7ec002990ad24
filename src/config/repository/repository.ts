import { z } from "zod";
import { grantFault } from "../../domain/glob/glob.ts";
import type { Checked } from "../../domain/text/problem.ts";
import { version } from "./binaries.ts";
import { checkEntry, checkPlaceholders } from "./cross-checks.ts";
import { engine } from "./engine-fields.ts";
import { backendSettings, count, duration, flag, list, mapping, pattern, people, pools } from "../yaml/fields.ts";
import { checkGlob, checkNames, text } from "../yaml/fields.ts";
import { freezes } from "./freeze-fields.ts";
import { inputs, outputName, source, stackPattern, targets, targetsFrom } from "./layer-fields.ts";
import { policyPaths, probes, waves } from "./rollout-fields.ts";
import { plainEnvironment, secretEnvironment, secretVariables } from "../operator/secret-fields.ts";
import { drift } from "../yaml/time-fields.ts";
import { checkWaves } from "./waves.ts";
import { whenModified } from "./when-modified.ts";
import { parseYaml } from "../yaml/yaml.ts";

export const CONFIG_FILES = ["planlock.yml", "planlock.yaml"] as const;

/** `byDefault` is the wording for the reference; resolve.ts holds the values. */
function key<T>(schema: z.ZodType<T>, byDefault: string, description: string): z.ZodOptional<z.ZodType<T>> {
  return schema.optional().meta({ description, byDefault });
}

export const ruleKeys = {
  max_destroy: key(count(0, 1_000_000), "`0`", "How many resources one plan may destroy, replace or forget."),
  approvals: key(count(0, 100), "`1`", "How many approving reviews an apply needs."),
  approvers: key(people, "anyone with write access", "The logins and `org/team` names whose reviews count."),
  appliers: key(people, "anyone with write access", "The logins and `org/team` names who may comment `/apply`."),
  require_checks: key(
    checkNames.nullable(),
    "those that the base branch requires",
    "The [checks](commands.md#required-checks) that must pass before an apply. `[]` is none.",
  ),
  apply_branches: key(
    list(text.superRefine(checkGlob(grantFault))),
    "the default branch",
    "The base branches, as names or globs, on which plans apply.",
  ),
  plan_ttl: key(duration("30d"), "`24h`", "How long a plan stays valid, up to `30d`."),
  pool: key(pools, "`default`", "The workers that run it: a pool's name, or `{plan: NAME, apply: NAME}`."),
  waves: key(
    waves,
    "none",
    "The stages in which a directory's targets are applied: `name`, `match`, `bake`, `manual`.",
  ),
  probes: key(probes, "none", "HTTP checks after an apply: `url`, `status`, `retries`, `interval`, `timeout`."),
  policies: key(policyPaths, "none", "Rego files and directories, from the repository root, that judge each plan."),
  drift: key(drift, "none", "When to look for drift: a cron in UTC, `{cron: CRON, timezone: ZONE}`, or `false`."),
  when_modified: key(
    whenModified.nullable(),
    "all its inputs",
    "[Patterns](discovery.md#choosing-what-is-planned), from its directory, for the files whose change plans it.",
  ),
  autoplan: key(flag, "`true`", "With `false`, an affected stack is blocked until someone comments `/plan`."),
  project: key(text.nullable(), "none", "Its name for [`atlantis plan -p`](atlantis.md#atlantis-commands)."),
  engine: key(
    engine.nullable(),
    "none",
    "The [engine](engines.md) that runs the binary: `source`, `type`, `version`, `sha256` and `meta`.",
  ),
};

export const settingKeys = {
  binary: key(
    text.refine(
      (name) => /^(tofu|terraform|\/.+)$/.test(name),
      "Set it to `tofu`, `terraform`, or an absolute path that the operator lists.",
    ),
    "by the stack's files and state",
    "`tofu`, `terraform`, or an absolute path that the operator lists.",
  ),
  binary_version: key(
    version.nullable(),
    "the version file's, or by `required_version`",
    "The binary's [version or range](versions.md), which is downloaded if need be.",
  ),
  terragrunt_version: key(version.nullable(), "the version file's", "The same for Terragrunt."),
  workspace: key(text.nullable(), "`default`", "The workspace, which is created if it is missing."),
  backend: key(
    backendSettings,
    "none",
    "Backend settings for `init`, but no credentials. The code still needs a `backend` block.",
  ),
  backend_files: key(
    list(text, 20),
    "none",
    "[Files](#backend-files) for `init -backend-config`, from the stack's directory, or from the root after a `/`. `backend` wins over them.",
  ),
  vars: key(mapping, "none", "Values of input variables."),
  var_files: key(list(text), "none", "Variable files, from the stack's directory, or from the root after a `/`."),
  secret_vars: key(secretVariables, "none", "Input variables, each with the name of the secret that gives its value."),
  env_values: key(
    plainEnvironment,
    "none",
    "[Environment variables](#plain-environment-variables) with plain values, which are not redacted.",
  ),
  env: key(secretEnvironment, "none", "Environment variables, each with the name of the secret that gives its value."),
  plan_env: key(secretEnvironment, "none", "As `env`, for plans alone. It wins over `env`."),
  apply_env: key(secretEnvironment, "none", "As `env`, for applies alone. It wins over `env`."),
  watch: key(list(pattern(text)), "none", "Further inputs: files, directories or globs from the repository root."),
  parallelism: key(count(1, 256), "the binary's", "How many operations run at once, from 1 to 256."),
  timeout: key(duration("7d"), "`1h`", "How long a plan or an apply may take, up to `7d`."),
  require_lock_file: key(flag, "`false`", "Refuses a stack that needs a provider which no `.terraform.lock.hcl` pins."),
  targets: key(targets, "none", "One stack for each: a name, or `{name: NAME, labels: {LABEL: VALUE}}`."),
  targets_from: key(
    targetsFrom.nullable(),
    "none",
    "One target for each of the backend's [workspaces](#workspaces), or for each name in `{from: STACK, output: NAME}`.",
  ),
  depends_on: key(list(stackPattern), "none", "The stacks that are applied before it: ids, directories or globs."),
  inputs: key(inputs, "none", "Input variables, each with `{from: STACK, output: NAME}` to give its value."),
  outputs: key(list(outputName), "none", "The outputs that it must produce."),
  source: key(source.nullable(), "none", "A root module in a .tgz: `url`, `sha256` and, if need be, `module_dir`."),
};

export const StackKeys = z.object({ ...ruleKeys, ...settingKeys });
export type StackKeys = z.infer<typeof StackKeys>;

export const entryKeys = {
  path: pattern(text)
    .refine((path) => !path.startsWith("!"), "Remove the `!`, and override the settings in a later entry.")
    .meta({
      description:
        "A directory from the repository root, `dir@target`, or a glob of either. Naming a directory makes it a stack.",
    }),
};

export const fileKeys = {
  version: key(
    z.preprocess(
      (value) => (value === "1" || value === "1.0" ? 1 : value),
      z.literal(1, "Set it to `1`, the only version that this Planlock reads."),
    ),
    "`1`",
    "The version of this format.",
  ),
  ignore: key(list(pattern(text)), "none", "Directories and globs that hold no stacks. A leading `!` takes one back."),
  autodiscover: key(flag, "`true`", "With `false`, only the directories that a `stacks[].path` matches are stacks."),
  stacks: key(
    list(z.strictObject({ ...entryKeys, ...StackKeys.shape }).superRefine(checkEntry)),
    "none",
    "Keys for the stacks that each `path` matches. Later entries win.",
  ),
  freezes: key(
    freezes,
    "none",
    "Times when nothing is applied: `name`, `from` and `until` or `cron` and `duration`, `timezone`, `stacks`.",
  ),
};

export const RepositoryConfig = z
  .strictObject({ ...fileKeys, ...StackKeys.shape })
  .superRefine(checkEntry)
  .superRefine(checkPlaceholders)
  .superRefine(checkWaves);
export type RepositoryConfig = z.infer<typeof RepositoryConfig>;

export function parseConfig(bytes: Buffer | string, file: string): Checked<RepositoryConfig> {
  return parseYaml(bytes, file, RepositoryConfig);
}
