import { z } from "zod";
import { RULE_SETTINGS } from "../../domain/settings/rule-settings.ts";
import { count, duration, flag, list, text } from "../../domain/settings/values.ts";
import { identityName, plainEnvironment, secretEnvironment, secretVariables } from "../operator/secret-fields.ts";
import { backendSettings, mapping, pattern, pools } from "../yaml/fields.ts";
import { drift } from "../yaml/time-fields.ts";
import { version } from "./binaries.ts";
import { engine } from "./engine-fields.ts";
import { inputs, outputName, source, stackPattern, targets, targetsFrom } from "./layer-fields.ts";
import { policyPaths, probes, waves } from "./rollout-fields.ts";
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
  pool: key(pools, "`default`", "The worker pool: a name, or `{plan: NAME, apply: NAME}`."),
  waves: key(waves, "none", "Stages in which a directory's targets are applied."),
  probes: key(probes, "none", "HTTP checks after an apply."),
  policies: key(policyPaths, "none", "Rego files and directories, from the repository root."),
  drift: key(drift, "none", "The drift schedule: a cron, `{cron: CRON, timezone: ZONE}`, or `false`."),
  when_modified: key(
    whenModified.nullable(),
    "all its inputs",
    "[Patterns](discovery.md#choosing-what-is-planned) for the files that trigger a plan.",
  ),
  autoplan: key(flag, "`true`", "With `false`, an affected stack waits for `/plan`."),
  project: key(text.nullable(), "none", "Its name for [`atlantis plan -p`](../guides/atlantis.md#atlantis-commands)."),
  engine: key(engine.nullable(), "none", "The [engine](../guides/engines.md) that runs the binary."),
};

export const settingKeys = {
  binary: key(
    text.refine(
      (name) => /^(tofu|terraform|\/.+)$/.test(name),
      "Set it to `tofu`, `terraform`, or an absolute path that the operator lists.",
    ),
    "detected",
    "`tofu`, `terraform`, or an absolute path that the operator lists.",
  ),
  binary_version: key(version.nullable(), "detected", "The binary's [version or range](../guides/versions.md)."),
  terragrunt_version: key(version.nullable(), "detected", "Terragrunt's version or range."),
  workspace: key(text.nullable(), "`default`", "The workspace, created if missing."),
  backend: key(
    backendSettings,
    "none",
    "Backend settings, without credentials. The code still needs a `backend` block.",
  ),
  backend_files: key(list(text, 20), "none", "[Backend files](#backend-files), with paths as in `var_files`."),
  vars: key(mapping, "none", "Values of input variables."),
  var_files: key(list(text), "none", "Variable files, from the stack's directory, or from the root after a `/`."),
  identity: key(
    identityName.nullable(),
    "none",
    "The operator's [cloud identity](../guides/identity.md) for its runs.",
  ),
  secret_vars: key(secretVariables, "none", "Input variables, each naming a secret."),
  env_values: key(
    plainEnvironment,
    "none",
    "Plain [environment variables](#plain-environment-variables), never redacted.",
  ),
  env: key(secretEnvironment, "none", "Environment variables, each naming a secret."),
  plan_env: key(secretEnvironment, "none", "Overrides `env` for plans."),
  apply_env: key(secretEnvironment, "none", "Overrides `env` for applies."),
  watch: key(list(pattern(text)), "none", "Extra paths or globs, from the repository root, that affect it."),
  parallelism: key(count(1, 256), "the binary's", "Concurrent operations, from 1 to 256."),
  timeout: key(duration("7d"), "`1h`", "The limit for a plan or apply, up to `7d`."),
  require_lock_file: key(flag, "`false`", "Refuses providers that `.terraform.lock.hcl` does not pin."),
  targets: key(targets, "none", "One stack each: a name, or `{name: NAME, labels: {LABEL: VALUE}}`."),
  targets_from: key(
    targetsFrom.nullable(),
    "none",
    "Takes targets from [`workspaces`](#workspaces), or `{from: STACK, output: NAME}`.",
  ),
  depends_on: key(list(stackPattern), "none", "Stacks to apply first: ids, directories or globs."),
  inputs: key(inputs, "none", "Input variables, each set by `{from: STACK, output: NAME}`."),
  outputs: key(list(outputName), "none", "Outputs that it must produce."),
  source: key(
    source.nullable(),
    "none",
    "A [packaged](../guides/packages.md) root module: `url`, `sha256`, optional `module_dir`.",
  ),
};

export const StackKeys = z.object({ ...ruleKeys, ...settingKeys });
export type StackKeys = z.infer<typeof StackKeys>;
