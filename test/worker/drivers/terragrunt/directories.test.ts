import { expect, it } from "vitest";
import { moduleRepository, startWorkerUnder } from "../../support/sandboxes.ts";
import { INCLUDE, startTerragruntBench } from "./bench.ts";

/** What Terragrunt 1.1 does by default. */
const AS_IN_1_1 = { TG_EXPERIMENT: "cas,stack-dependencies" };

/** Its apply needs a file that its plan wrote, and the plan says how many names the module's own file has. */
const BUILDING = `
  variable "id" { default = "none" }
  data "external" "build" {
    program = ["sh", "-c", "echo built > built.txt; printf '{\\"links\\": \\"%s\\"}' $(stat -c %h main.tf)"]
  }
  resource "terraform_data" "a" {
    provisioner "local-exec" { command = "grep built built.txt && test -f $\${TF_DATA_DIR:-.terraform}/terraform.tfstate" }
  }
  output "seen" { value = { cwd = path.cwd, links = data.external.build.result.links, id = var.id } }`;

it.each(["user", "none"])(
  "applies a source that is linked from Terragrunt's content store, under %s",
  async (sandbox) => {
    const bench = await startTerragruntBench("tofu");
    await startWorkerUnder(bench, sandbox, ["external"]);
    const source = await moduleRepository(bench, { "main.tf": BUILDING });
    const files = { "app/terragrunt.hcl": `${INCLUDE}terraform { source = "${source}?ref=main" }` };
    const stack = await bench.unit("app", files, { requireLockFile: false, envValues: AS_IN_1_1 });
    const planned = await bench.plan(stack);
    expect(planned.summary, planned.log).toMatchObject({ state: { size: 0 } });
    const applied = await bench.apply(planned.apply);
    const cwd = expect.stringMatching(/\/work\/infra\/app\/\.terragrunt-cache\/[\w-]+\/[\w-]+$/);
    expect(applied.outputs, applied.log).toMatchObject({ seen: { value: { links: "2", cwd } } });

    const { lineage, serial } = bench.states.state("app");
    expect(applied.state).toMatchObject({ lineage, serial });
    const again = sandbox === "user" ? (await bench.plan(stack)).summary : await bench.run({ kind: "inspect", stack });
    expect(again).toMatchObject({ state: applied.state, ...(sandbox === "user" && { hasChanges: false }) });
  },
);

it("keeps a unit's own choice of directories, but for a download directory outside the checkout", async () => {
  const bench = await startTerragruntBench("tofu");
  await startWorkerUnder(bench, "bubblewrap", ["external"]);
  await bench.setOutputs("up", { id: "real" });
  const unit = (name: string, hcl: string, envValues = {}) => {
    const uses = 'dependency "up" { config_path = "../up" }\ninputs = { id = dependency.up.outputs.id }\n';
    const files = { "up/terragrunt.hcl": INCLUDE, [`${name}/terragrunt.hcl`]: INCLUDE + uses + hcl };
    return bench.unit(name, { ...files, [`${name}/main.tf`]: BUILDING }, { requireLockFile: false, envValues });
  };
  const data =
    'terraform {\n extra_arguments "data" {\n commands = ["init", "plan", "apply"]\n env_vars = { TF_DATA_DIR = ".data" }\n}\n}';
  for (const [stack, directory] of [
    [await unit("block", `download_dir = "\${get_repo_root()}/.cache"\n${data}`), "infra/.cache"],
    [await unit("variable", "", { TG_DOWNLOAD_DIR: "../.downloads" }), "infra/.downloads"],
    [await unit("outside", 'download_dir = "/var/cache/terragrunt"'), "infra/.terragrunt-cache/shared"],
  ] as const) {
    const planned = await bench.plan(stack);
    expect(planned.kind, planned.log).toBe("planned");
    const applied = await bench.apply(planned.apply);
    const cwd = expect.stringContaining(`/work/${directory}/`);
    expect(applied.outputs, applied.log).toMatchObject({ seen: { value: { cwd, id: "real" } } });
  }
});

it("reads a dependency on a whole stack, and applies none of its outputs that has changed", async () => {
  const bench = await startTerragruntBench("tofu");
  await bench.worker();
  const stack = await bench.unit(
    "app",
    {
      "live/terragrunt.stack.hcl": 'unit "network" {\n source = "../catalog"\n path = "vpc"\n}',
      "catalog/terragrunt.hcl": INCLUDE,
      "app/main.tf": 'variable "id" {}\noutput "id" { value = var.id }',
      "app/terragrunt.hcl": `${INCLUDE}
        dependency "live" {
          config_path  = "../live"
          mock_outputs = { network = { id = "MOCK" } }
        }
        inputs = { id = dependency.live.outputs.network.id }`,
    },
    { envValues: AS_IN_1_1 },
  );
  const mocked = await bench.plan(stack);
  expect(mocked.summary, mocked.log).toMatchObject({ mocked: ["live"], bundleDigest: null });
  await bench.setOutputs("vpc", { id: "real" });
  const planned = await bench.plan(stack);
  expect(planned.summary, planned.log).toMatchObject({ mocked: [] });
  await bench.setOutputs("vpc", { id: "other" });
  expect(await bench.apply(planned.apply)).toMatchObject({ kind: "plan-unusable", started: false });
  await bench.setOutputs("vpc", { id: "real" });
  const applied = await bench.apply(planned.apply);
  expect(applied.outputs, applied.log).toMatchObject({ id: { value: "real" } });
});

it("sees the mocks of an `autoinclude`, and refuses a Terragrunt that ignores the block", async () => {
  const bench = await startTerragruntBench("tofu");
  await bench.worker();
  const files = {
    "live/terragrunt.stack.hcl": `
      unit "vpc" {
        source = "../catalog"
        path   = "vpc"
      }
      unit "app" {
        source = "../catalog"
        path   = "app"
        autoinclude {
          dependency "vpc" {
            config_path                            = unit.vpc.path
            mock_outputs                           = { id = "MOCK" }
            mock_outputs_merge_strategy_with_state = "shallow"
          }
          inputs = { id = dependency.vpc.outputs.id }
        }
      }`,
    "catalog/terragrunt.hcl": INCLUDE,
    "catalog/main.tf": 'variable "id" { default = "none" }\noutput "id" { value = var.id }',
  };
  async function plan(envValues) {
    const stack = await bench.unit("live/.terragrunt-stack/app", files, { envValues, autoincluded: true });
    return bench.plan({ ...stack, generatedBy: "live/terragrunt.stack.hcl" });
  }
  expect((await plan({})).problems).toMatchObject([
    { summary: expect.stringContaining("`autoinclude`"), remedy: expect.stringContaining("terragrunt_version") },
  ]);
  await bench.setOutputs("vpc", { other: "1" });
  const mocked = await plan(AS_IN_1_1);
  expect(mocked.summary, mocked.log).toMatchObject({ mocked: ["live/.terragrunt-stack/vpc"], bundleDigest: null });
  await bench.setOutputs("vpc", { id: "real" });
  const applied = await bench.apply((await plan(AS_IN_1_1)).apply);
  expect(applied.outputs, applied.log).toMatchObject({ id: { value: "real" } });
});
