import { expect, it } from "vitest";
import { INCLUDE, startTerragruntBench } from "./bench.ts";

const MODULE = 'variable "id" {}\nresource "terraform_data" "a" { input = var.id }\noutput "id" { value = var.id }';

function downstream(settings: string, id = "dependency.a.outputs.id"): Record<string, string> {
  return {
    "a/terragrunt.hcl": INCLUDE,
    "a/main.tf": "",
    "b/main.tf": MODULE,
    "b/terragrunt.hcl": `${INCLUDE}dependency "a" {\n config_path = "../a"\n ${settings}\n}\ninputs = { id = ${id} }`,
  };
}

it("never applies a mock or an output that has changed, which Terraform by itself would", async () => {
  const bench = await startTerragruntBench("terraform");
  await bench.worker();
  const mocks = `mock_outputs = { id = "MOCK", unused = "MOCK" }
    mock_outputs_allowed_terraform_commands = ["plan"]
    mock_outputs_merge_strategy_with_state  = "shallow"`;
  const stack = await bench.unit("b", downstream(mocks));
  await bench.setOutputs("a", { other: "1" });
  expect(await bench.plan(stack)).toMatchObject({
    summary: { mocked: ["a"], bundleDigest: null, counts: { add: 1 } },
  });

  await bench.setOutputs("a", { id: "CANARY_1", other: "1" });
  const planned = await bench.plan(stack);
  expect(planned.summary.mocked).toEqual([]);
  await bench.setOutputs("a", { id: "CANARY_2", other: "1" });
  expect(await bench.apply(planned.apply)).toMatchObject({
    kind: "plan-unusable",
    problem: { summary: expect.stringContaining("`a` have changed") },
    started: false,
  });
  await bench.setOutputs("a", { id: "CANARY_1", other: "2" });
  const applied = await bench.apply(planned.apply);
  expect(applied).toMatchObject({ kind: "applied", outputs: { id: { value: "CANARY_1" } } });
  expect(planned.log + applied.log).not.toContain("CANARY");
});

it("finds mocks that reach `generate`: of a new unit, of a deep merge, and of a file that is only read", async () => {
  const bench = await startTerragruntBench("tofu");
  await bench.worker();
  await bench.setOutputs("a", { ids: { real: "" } });
  await bench.setOutputs("c", { other: "1" });
  const files = downstream(
    `mock_outputs = { ids = { real = "MOCK", missing = "MOCK" } }
    mock_outputs_allowed_terraform_commands = ["plan"]
    mock_outputs_merge_strategy_with_state  = "deep_map_only"`,
    "dependency.a.outputs.ids.real",
  );
  const mocked = await bench.unit("b", {
    ...files,
    "c/terragrunt.hcl": INCLUDE,
    "new/terragrunt.hcl": INCLUDE,
    "common.hcl": `dependency "c" {
      config_path                   = "c"
      mock_outputs                  = { id = "MOCK" }
      mock_outputs_merge_with_state = true
    }`,
    "b/terragrunt.hcl": `${files["b/terragrunt.hcl"]}
      dependency "new" {
        config_path  = "../new"
        mock_outputs = { id = "MOCK" }
      }
      locals { c = read_terragrunt_config("../common.hcl").dependency.c.outputs.id }
      generate "extra" {
        path      = "extra.tf"
        if_exists = "overwrite"
        contents  = "output \\"x\\" { value = \\"\${dependency.a.outputs.ids.missing}\${local.c}\${dependency.new.outputs.id}\\" }"
      }`,
  });
  expect((await bench.plan(mocked)).summary).toMatchObject({ mocked: ["a", "c", "new"], bundleDigest: null });

  const skipped = await bench.plan(
    await bench.unit("b", downstream('skip_outputs = true\nmock_outputs = { id = "MOCK" }')),
  );
  expect(skipped.problems).toMatchObject([
    { summary: expect.stringContaining("`skip_outputs = true` never replaces") },
  ]);
});
