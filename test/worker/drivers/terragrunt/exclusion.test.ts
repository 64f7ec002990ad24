import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { expect, it } from "vitest";
import { scratch, writeFiles } from "../../support/bench.ts";
import { INCLUDE, startTerragruntBench } from "./bench.ts";

const MAIN = 'resource "terraform_data" "a" {}';
const exclude = (condition: string, actions: string[], more = "") =>
  `exclude {\n if = ${condition}\n actions = ${JSON.stringify(actions)}\n ${more}\n}\n`;

const UNITS = {
  all: exclude("true", ["all"]),
  no_run: exclude("true", ["plan"], "no_run = true"),
  apply_only: exclude("true", ["apply"]),
  inherited: 'include "off" { path = "../off.hcl" }',
  feature: `feature "off" { default = true }\n${exclude("feature.off.value", ["all_except_output"])}`,
  command: `locals { command = get_terraform_command() }\n${exclude('local.command == "apply"', ["all"])}`,
  other_command: exclude('!contains(["plan", "apply"], get_terraform_command())', ["all"]),
  destroy_only: exclude("true", ["destroy"]),
  upstream: "",
  downstream: `dependencies { paths = ["../upstream"] }\n${exclude("true", ["all"], "exclude_dependencies = true")}`,
};

const FILES = {
  "off.hcl": exclude("true", ["plan", "apply"]),
  ...Object.fromEntries(
    Object.entries(UNITS).flatMap(([name, hcl]) => [
      [`${name}/terragrunt.hcl`, INCLUDE + hcl],
      [`${name}/main.tf`, MAIN],
    ]),
  ),
};

/** The units that the real Terragrunt both plans and applies. A script notes its calls in place of the binary. */
async function ranByTerragrunt(): Promise<string[]> {
  const cwd = await scratch();
  await writeFiles(cwd, { ...FILES, "root.hcl": "" });
  const script = `#!/bin/sh\necho OpenTofu v1.11.5\necho "$1 $PWD" >> ${cwd}/calls\n`;
  await writeFile(join(cwd, "binary"), script, { mode: 0o755 });
  const env = { TG_TF_PATH: join(cwd, "binary"), TG_NON_INTERACTIVE: "true", HOME: cwd };
  for (const command of ["plan", "apply"]) await execa("terragrunt", ["run", "--all", "--", command], { cwd, env });
  const calls = await readFile(join(cwd, "calls"), "utf8");
  return Object.keys(UNITS).filter((name) => ["plan", "apply"].every((c) => calls.includes(`${c} ${cwd}/${name}/`)));
}

it("skips the units that `run --all` skips, and says why", async () => {
  const bench = await startTerragruntBench("tofu");
  await bench.worker();
  const skipped = {};
  for (const name of Object.keys(UNITS)) {
    const excludedBy = name === "upstream" ? [{ path: "downstream", generatedBy: null }] : [];
    const { summary, log } = await bench.plan(await bench.unit(name, FILES, { excludedBy }));
    skipped[name] = summary?.skipped;
    const isPlanned = skipped[name] === undefined;
    expect(summary, log).toMatchObject({ hasChanges: isPlanned, bundleDigest: isPlanned ? expect.any(String) : null });
    expect(log.includes("$ tofu init"), log).toBe(isPlanned);
  }
  expect(Object.keys(UNITS).filter((name) => skipped[name] === undefined)).toEqual(await ranByTerragrunt());
  expect(skipped).toMatchObject({
    all: "its `exclude` block applies to `plan`",
    command: "its `exclude` block applies to `apply`",
    destroy_only: undefined,
    upstream: "the `exclude` block of `downstream` applies to `plan`, with `exclude_dependencies`",
  });
  const removal = await bench.plan({ ...(await bench.unit("destroy_only")), removed: true });
  expect(removal.summary.skipped).toBe("its `exclude` block applies to `destroy`");
});

it("starts no apply of a unit that only the apply's variables exclude", async () => {
  const bench = await startTerragruntBench("tofu");
  await bench.worker();
  const hcl = INCLUDE + exclude('get_env("OFF", "") != ""', ["all"]);
  const { apply } = await bench.plan(await bench.unit("app", { "app/terragrunt.hcl": hcl, "app/main.tf": MAIN }));
  const stack = await bench.unit("app", {}, { envValues: { OFF: "yes" } });
  expect(await bench.apply({ ...apply, stack })).toMatchObject({
    started: false,
    problems: [{ summary: expect.stringContaining("Terragrunt skips the unit") }],
  });
});
