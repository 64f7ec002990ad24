import { randomBytes } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, it } from "vitest";
import { readOperatorSettings } from "../../../../src/config/operator/operator.ts";
import { runOnCopy } from "../../../../worker/dry-run/run-on-copy.ts";
import { DRY_PLAN } from "../../../../worker/jobs/dry-run.ts";
import { Redactor } from "../../../../worker/secrets/redactor.ts";
import { sampleStack } from "../../../support/samples.ts";
import { scratch, SETTINGS, writeFiles } from "../../support/bench.ts";

const SOURCE = 'terraform { source = "../modules//app" }\n';
const containing = (text: string) => expect.stringContaining(text);

/** As `planlock plan` does it. The module has a backend that outlasts the run. */
async function planOnALaptop(files: Record<string, string>, environment = {}) {
  const root = await scratch();
  const all = { "modules/app/backend.tf": `terraform {\n backend "local" { path = "${root}/state" }\n}`, ...files };
  await writeFiles(root, all);
  const providerMirror = { kind: "directory", path: process.env.PLANLOCK_TEST_MIRROR };
  const operator = { ...(await readOperatorSettings(undefined)).value, providerMirror };
  const host = { kind: "laptop", environment: { ...process.env, TG_ALL: "true", ...environment }, operator };
  return runOnCopy(DRY_PLAN.run, {
    host,
    workingTree: { root, files: Object.keys(all), tree: {} },
    stack: sampleStack("app", 0, { kind: "terragrunt", settings: SETTINGS }),
    given: {},
    sealing: { keys: [randomBytes(32)], repositoryId: 0, redactor: new Redactor(), withheld: [] },
    signal: new AbortController().signal,
    onNotice() {},
  });
}

it.each([
  [
    "an error of Terragrunt's",
    { "app/terragrunt.hcl": `${SOURCE}inputs = { a = tonumber("CANARY") }` },
    { summary: "Invalid function argument", file: "app/terragrunt.hcl", line: 2 },
  ],
  [
    "an error in its source",
    { "modules/app/main.tf": '\noutput "a" { value = tonumber("CANARY") }' },
    { summary: "Invalid function argument", file: "modules/app/main.tf", line: 2 },
  ],
  [
    "an included `engine`",
    { "app/terragrunt.hcl": 'include { path = "../root.hcl" }', "root.hcl": 'engine { source = "x" }' },
    { summary: containing("`engine`"), file: "root.hcl" },
  ],
  [
    "a partial plan",
    {
      "app/terragrunt.hcl": `terraform {\n source = "../modules//app"
        extra_arguments "a" {\n commands = ["plan"]\n arguments = ["-target", "CANARY.a"]\n}\n}`,
    },
    { summary: containing("`-target`") },
  ],
  [
    "state in the cache",
    { "modules/app/backend.tf": 'terraform {\n backend "local" {}\n}' },
    { summary: containing("thrown away") },
  ],
  [
    "providers and no lock file",
    { "modules/app/main.tf": 'resource "null_resource" "a" {}' },
    { summary: containing("no lock file"), file: "app/.terraform.lock.hcl" },
  ],
])("refuses a unit with %s", async (_, files, problem) => {
  const planned = await planOnALaptop({ "app/terragrunt.hcl": SOURCE, ...files });
  expect(planned).toMatchObject({ ok: false, problems: [problem] });
  expect(JSON.stringify(planned)).not.toContain("CANARY");
});

it.each([
  ["v0.85.1", "`0.85.1`"],
  ["latest", "without a number"],
])("names the release that it needs to a Terragrunt before 1.0 that calls itself %s", async (version, cause) => {
  const bin = await scratch();
  const script = `#!/bin/sh\necho terragrunt version ${version}\necho "--json --include --exclude"\n`;
  await writeFile(join(bin, "terragrunt"), script, { mode: 0o755 });
  const planned = await planOnALaptop({ "app/terragrunt.hcl": SOURCE }, { PATH: `${bin}:${process.env.PATH}` });
  expect(planned.problems).toMatchObject([{ summary: containing(cause), remedy: containing("terragrunt_version") }]);
  expect(planned.problems[0].summary).toContain("needs Terragrunt 1.0");
});

it("generates the stack that a dependency lies in", async () => {
  const planned = await planOnALaptop({
    "live/terragrunt.stack.hcl": 'unit "a" {\n source = "../catalog"\n path = "a"\n}',
    "catalog/terragrunt.hcl": 'remote_state {\n backend = "local"\n config = {}\n}',
    "app/terragrunt.hcl": `${SOURCE}dependency "a" { config_path = "../live/.terragrunt-stack/a" }`,
  });
  expect(planned).toMatchObject({ ok: false, lacking: ["live/.terragrunt-stack/a"] });
});
