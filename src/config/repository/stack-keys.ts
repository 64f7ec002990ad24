import { z } from "zod";
import { RULE_SETTINGS } from "../../domain/settings/rule-settings.ts";
import { version } from "./binaries.ts";
import { engine } from "./engine-fields.ts";
import { count, duration, flag, list, text } from "../../domain/settings/values.ts";
import { backendSettings, mapping, pattern, pools } from "../yaml/fields.ts";
import { inputs, outputName, source, stackPattern, targets, targetsFrom } from "./layer-fields.ts";
import { policyPaths, probes, waves } from "./rollout-fields.ts";
import { plainEnvironment, secretEnvironment, secretVariables } from "../operator/secret-fields.ts";
import { drift } from "../yaml/time-fields.ts";
import { whenModified } from "./when-modified.ts";

/** `byDefault` is the wording for the reference; resolve.ts holds the values. */
export function key<T>(schema: z.ZodType<T>, byDefault: string, description: string): z.ZodOptional<z.ZodType<T>> {
  return schema.optional().meta({ description, byDefault });
}

/** Only the default branch sets these. A new one that is a plain value goes in `RULE_SETTINGS`. */
export const ruleKeys = {
  ...Object.fromEntries(
    Object.values(RULE_SETTINGS).map((each) => [each.key, key<unknown>(each.written, each.byDefault, each.meaning)]),
  ),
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
  project: key(text.nullable(), "none", "Its name for [`atlantis plan -p`](../guides/atlantis.md#atlantis-commands)."),
  engine: key(
    engine.nullable(),
    "none",
    "The [engine](../guides/engines.md) that runs the binary: `source`, `type`, `version`, `sha256` and `meta`.",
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
    "The binary's [version or range](../guides/versions.md), which is downloaded if need be.",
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
