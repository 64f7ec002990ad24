import { existsSync } from "node:fs";
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { expect, it } from "vitest";
import { eventually, scratch, writeFiles } from "../../support/bench.ts";
import { AS_IN_A_CONTAINER, directoryOf, publicPath } from "../../support/sandboxes.ts";
import { INCLUDE, startTerragruntBench } from "./bench.ts";

const RANDOM = 'resource "random_id" "a" { byte_length = 4 }\n';

function hook(kind: string, command: string, script: string): string {
  const execute = JSON.stringify(["sh", "-c", script]);
  return `${kind}_hook "${command}" {\n commands = ["${command}"]\n execute = ${execute}\n}\n`;
}

async function lockFile(): Promise<string> {
  const cwd = await scratch();
  await writeFiles(cwd, { "main.tf": RANDOM });
  await execa("tofu", ["providers", "lock", `-fs-mirror=${process.env.PLANLOCK_TEST_MIRROR}`], { cwd });
  return readFile(join(cwd, ".terraform.lock.hcl"), "utf8");
}

it("applies the plan's own values and source, between the unit's hooks, under bubblewrap", async () => {
  const bench = await startTerragruntBench("tofu");
  await bench.configure({ sandbox: "bubblewrap" });
  await bench.worker();
  await bench.setOutputs("up", { id: "real" });
  const lock = await lockFile();
  const names = ["time", "generated", "flag", "overridden", "fixed", "upstream"];
  const forged = '{"format_version":"1.2","planned_values":{}}';
  const stack = await bench.unit(
    "app",
    {
      // Without `remote_state`, Terragrunt initialises the dependency's whole module to read it.
      "up/terragrunt.hcl": "",
      "up/main.tf": `terraform {\n backend "http" { address = "${bench.states.address("up")}" }\n}\nmodule "m" { source = "./m" }`,
      "up/m/main.tf": RANDOM,
      "up/.terraform.lock.hcl": lock.replace("opentofu.org", "terraform.io"),
      "modules/app/main.tf": `${RANDOM}${names.map((name) => `variable "${name}" {}\noutput "${name}" { value = var.${name} }`).join("\n")}`,
      // OpenTofu evaluates this block again for the apply, from the inputs that it is given then.
      "modules/app/encryption.tf": `variable "keys" {
          type    = object({ plan = string })
          default = { plan = "the default, which must never be used" }
        }
        terraform {
          encryption {
            key_provider "pbkdf2" "a" {
              passphrase = var.keys.plan
              iterations = 200000
            }
            method "aes_gcm" "a" { keys = key_provider.pbkdf2.a }
            plan { method = method.aes_gcm.a }
            state { method = method.aes_gcm.a }
          }
        }`,
      "app/.terraform.lock.hcl": lock,
      "app/terraform.tfvars": 'overridden = "no"',
      "app/extra.tfvars": 'overridden = "yes"',
      "app/terragrunt.hcl": `${INCLUDE}
        locals { noise = run_cmd("echo", ${JSON.stringify(forged)}) }
        dependency "up" { config_path = "../up" }
        terraform {
          source = "\${get_repo_root()}/modules//app"
          extra_arguments "all" {
            commands           = ["plan", "apply"]
            arguments          = ["-var", "flag=yes", "-lock-timeout=1m"]
            required_var_files = ["\${get_terragrunt_dir()}/extra.tfvars"]
          }
          ${hook("after", "plan", "echo kept > from-plan")}
          ${hook("before", "apply", "echo before $(cat from-plan)")}
          ${hook("after", "apply", "echo after $(tofu output -raw flag)")}
        }
        generate "variables" {
          path      = "generated.auto.tfvars"
          if_exists = "overwrite"
          contents  = "generated = \\"\${uuid()}\\""
        }
        inputs = { time = "\${timestamp()} \${uuid()}", fixed = "no", keys = { plan = "the passphrase from inputs" }, upstream = dependency.up.outputs.id }`,
    },
    { vars: { fixed: "yes" } },
  );
  const planned = await bench.plan(stack);
  expect(planned.summary, planned.log).toMatchObject({ counts: { add: 1, outputs: 6 }, mocked: [] });
  const applied = await bench.apply(planned.apply);
  const yes = { value: "yes" };
  expect(applied.outputs, applied.log).toMatchObject({
    flag: yes,
    overridden: yes,
    fixed: yes,
    upstream: { value: "real" },
  });
  expect(applied.log).toMatch(/\| before kept[^]*Apply complete[^]*\| after yes/);

  // This plan has to decrypt the state with the passphrase from `inputs`.
  expect(bench.states.state("app")).toHaveProperty("encrypted_data");
  const removal = await bench.plan({ ...stack, removed: true });
  expect(removal.summary.counts, removal.log).toMatchObject({ add: 0, destroy: 1 });
});

it("generates a unit, and saves its state when the apply is interrupted, under the `user` sandbox", async () => {
  const bench = await startTerragruntBench("terraform");
  await bench.configure({ sandbox: "user", provider_mirror: undefined });
  await bench.workerProcess("worker", { PATH: await publicPath(bench.root) }, AS_IN_A_CONTAINER).ready();
  const unit = await bench.unit("live/.terragrunt-stack/app", {
    "live/terragrunt.stack.hcl":
      'unit "app" {\n source = "../catalog/app"\n path = "app"\n values = { name = "one" }\n}',
    "catalog/app/terragrunt.hcl": `${INCLUDE}inputs = { name = values.name }`,
    "catalog/app/main.tf": `variable "name" {}
      resource "terraform_data" "first" { input = var.name }
      resource "terraform_data" "second" {
        depends_on = [terraform_data.first]
        provisioner "local-exec" { command = "touch $HOME/reached; sleep 300" }
      }`,
  });
  const planned = await bench.plan({ ...unit, generatedBy: "live/terragrunt.stack.hcl" });
  expect(planned.kind, planned.log).toBe("planned");
  const directory = await directoryOf(bench, planned.apply.planId);
  const run = await bench.offer(planned.apply);
  await eventually(() => expect(existsSync(join(directory, "home/reached"))).toBe(true));
  run.heartbeat = "cancelled";
  expect((await bench.outcomeOf(run)).kind).toBe("apply-failed");
  expect(String(await bench.artifacts.readLog(run.id))).not.toContain("Two interrupts");
  expect(bench.states.state("app").resources.map(({ name }) => name)).toContain("first");
  expect(bench.states.locked("app")).toBe(false);
});

it("applies a fetched source from the bundle, once whatever `errors` says, and keeps a state that was not saved", async () => {
  const bench = await startTerragruntBench("tofu");
  await bench.worker();
  const errors = `errors {
    retry "all" {
      retryable_errors   = [".*"]
      max_attempts       = 2
      sleep_interval_sec = 0
    }
  }`;
  const cwd = await scratch();
  await writeFiles(cwd, { "main.tf": 'resource "terraform_data" "a" {}' });
  const author = ["-c", "user.name=author", "-c", "user.email=author@example.com"];
  for (const args of [["init"], ["add", "."], ["commit", "--message=Module"]])
    await execa("git", [...author, ...args], { cwd });
  const files = { "app/terragrunt.hcl": `${INCLUDE}terraform { source = "git::file://${cwd}" }\n${errors}` };
  const planned = await bench.plan(await bench.unit("app", files));
  await rm(cwd, { recursive: true });
  bench.states.failWrites = true;
  const failed = await bench.apply(planned.apply);
  expect(failed, failed.log).toMatchObject({ kind: "apply-failed", erroredState: true });
  expect(failed.log.match(/\$ tofu apply/g)).toHaveLength(1);
  expect(failed.log).toContain("asked for the apply again");
});

it("keeps a unit in its workspace, and takes no exit of Terragrunt's for an apply", async () => {
  const bench = await startTerragruntBench("terraform");
  await bench.worker();
  await bench.setOutputs("up", { id: "real" });
  const dependency = 'dependency "up" { config_path = "../up" }\ninputs = { id = dependency.up.outputs.id }';
  const files = (more: string) => ({
    "app/terragrunt.hcl": `remote_state {\n backend = "local"\n config = {}\n}\n${dependency}\n${more}`,
    // Its backend has no workspaces, so it could not be read in the unit's.
    "up/terragrunt.hcl": INCLUDE,
    "app/main.tf":
      'terraform {\n backend "local" {}\n}\nvariable "id" {}\noutput "a" { value = "${terraform.workspace} ${var.id}" }',
  });
  const settings = { workspace: "prod", backend: { workspace_dir: join(bench.root, "states") } };
  // Only the apply itself has these arguments, so nothing that Planlock asks before it shows the block to apply.
  const excluded = `exclude {
    if      = endswith(join("", get_terraform_cli_args()), "/plan") && get_terraform_command() == "apply"
    no_run  = true
    actions = ["apply"]
  }`;
  const planned = await bench.plan(await bench.unit("app", files(excluded), settings));
  expect(planned.summary, planned.log).toMatchObject({ hasChanges: true });
  expect((await bench.apply(planned.apply)).problems, planned.log).toMatchObject([
    { summary: expect.stringContaining("did not run the apply") },
  ]);
  const stack = await bench.unit("app", files(""), settings);
  expect((await bench.apply({ ...planned.apply, stack })).outputs).toMatchObject({ a: { value: "prod real" } });
  expect(Object.keys((await bench.run({ kind: "read", stack })).outputs)).toEqual(["a"]);

  // The one way in which discovery lets a unit that is read choose its own workspace.
  const own = files(
    'terraform {\n extra_arguments "w" {\n commands = ["output"]\n env_vars = { TF_WORKSPACE = "prod" }\n}\n}',
  );
  own["app/terragrunt.hcl"] = own["app/terragrunt.hcl"].replace("{", "{\n disable_dependency_optimization = true");
  const chosen = await bench.unit("app", own, {
    backend: { ...settings.backend, path: join(bench.root, "default") },
  });
  const read = await bench.run({ kind: "read", stack: chosen });
  expect(Object.keys(read.outputs ?? {}), JSON.stringify(read)).toEqual(["a"]);
});
