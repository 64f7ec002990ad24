import { symlink } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { BINARIES } from "../support/bench.ts";
import { DATA, MORE, startPlanner } from "./bare.ts";

const PASSPHRASE = "a passphrase that is long enough";

/** The `local` backend has workspaces, which `http` lacks. */
async function startWithWorkspace(operator = {}) {
  const planner = await startPlanner(operator);
  await planner.worker();
  return { planner, settings: { workspace: "prod", backend: { workspace_dir: `${planner.root}/states` } } };
}

async function expectWholeCycle(planner, files, settings) {
  const planned = await planner.plan(files, settings);
  expect(planned).toMatchObject({ kind: "planned", summary: { counts: { add: 1 } } });
  expect(await planned.apply()).toMatchObject({ kind: "applied", state: { size: 2 } });
  expect(await planner.plan({}, settings)).toMatchObject({ summary: { hasChanges: false } });
  expect(await planner.plan({}, settings, { kind: "inspect" })).toMatchObject({ state: { size: 2 } });
}

test("Terraform's `const` variables reach every command that loads modules", async () => {
  const { planner, settings } = await startWithWorkspace();
  const files = {
    "app/m/main.tf": DATA,
    "app/main.tf": `terraform {\n backend "local" {}\n}
      variable "from" {\n type = string\n const = true\n}
      module "m" { source = var.from }
      output "o" { value = 1 }`,
  };
  await expectWholeCycle(planner, files, { ...settings, binary: "terraform", vars: { from: "./m", undeclared: 1 } });
});

test("a provider's `for_each` and a module's `source` may come from files, also of a shared checkout", async () => {
  const planner = await startPlanner({ sandbox: "bubblewrap" });
  await planner.worker();
  const planned = await planner.plan({
    ...Object.fromEntries(Array.from({ length: 40 }, (_, index) => [`other/${index}.txt`, ""])),
    "our settings/app.yaml": "source: ../m\nregions: regions.json\n",
    "app/regions.json": '["eu"]',
    "m/main.tf": DATA,
    "app/main.tf": `${planner.backend}locals { own = yamldecode(file("\${path.module}/../our settings/app.yaml")) }
      module "m" { source = local.own.source }
      provider "random" {\n alias = "each"\n for_each = toset(jsondecode(file(abspath(local.own.regions))))\n}
      resource "random_id" "a" {\n provider = random.each["eu"]\n byte_length = 4\n}`,
  });
  expect(planned.summary?.counts, planned.log).toMatchObject({ add: 2 });
  expect(await planned.apply()).toMatchObject({ kind: "applied" });
});

test("`show` is given no file that the binary would read unasked, and none from outside the checkout", async () => {
  const planner = await startPlanner({ sandbox: "bubblewrap" });
  await planner.worker();
  const reading = (name: string) => `${planner.backend}module "m" { source = file("${name}") == "" ? "../m" : "../m" }`;
  await symlink("/etc/hosts", join(planner.root, "repository/outside"));
  for (const name of ["terraform.d/note", "../app/main.tf", "../outside"]) {
    const refused = await planner.plan({ "app/main.tf": reading(name), "app/terraform.d/note": "", "m/main.tf": DATA });
    expect(refused.said, refused.log).toContain("Couldn't show local plan");
    expect(refused.log).not.toContain("Reading the plan again");
  }
});

describe("OpenTofu's encryption", () => {
  const main = (declaration = "") => `variable "pass" { ${declaration} }
    terraform {
      backend "local" {}
      encryption {
        key_provider "pbkdf2" "k" {\n passphrase = var.pass\n iterations = 200000\n hash_function = "sha256"\n}
        method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
        state { method = method.aes_gcm.m }
        plan { method = method.aes_gcm.m }
      }
    }
    output "o" { value = 1 }
    ${DATA}`;

  test("reads a variable file", async () => {
    const { planner, settings } = await startWithWorkspace();
    const files = { "app/main.tf": main(), "app/prod.tfvars": `pass = "${PASSPHRASE}"\nundeclared = 1\n` };
    await expectWholeCycle(planner, files, { ...settings, varFiles: ["app/prod.tfvars"] });
  });

  test("reads an ephemeral secret", async () => {
    const secrets = { pass: { ref: "env:PLANLOCK_TEST_MIRROR", repos: ["acme/infra"] } };
    const { planner, settings } = await startWithWorkspace({ secrets });
    const files = { "app/main.tf": main("ephemeral = true") };
    await expectWholeCycle(planner, files, { ...settings, secretVars: { pass: "pass" } });
  });
});

test.each(BINARIES)("with %s, reads and ephemeral resources are no change, and what they feed is", async (binary) => {
  const planner = await startPlanner();
  await planner.worker();
  const main = `${planner.backend}${DATA}
    check "c" {
      data "external" "health" { program = ["sh", "-c", "echo {\\\\\\"pid\\\\\\":\\\\\\"$$\\\\\\"}"] }
      assert {\n condition = data.external.health.result.pid != ""\n error_message = "Down."\n}
    }
    data "external" "later" { program = ["sh", "-c", "echo {}", timestamp()] }
    ephemeral "random_password" "p" { length = 8 }\n`;
  const plan = (more = "") => planner.plan({ "app/main.tf": main + more }, { binary });
  expect(await (await plan()).apply()).toMatchObject({ kind: "applied" });
  expect(await plan()).toMatchObject({ summary: { hasChanges: false, bundleDigest: null } });
  expect(await plan('output "o" { value = data.external.later.result }')).toMatchObject({
    summary: { hasChanges: true },
  });
  const [first, second] = [await plan(MORE), await plan(MORE)];
  expect(first.summary).toMatchObject({ hasChanges: true, fingerprint: second.summary.fingerprint });
});
