import { expect, test } from "vitest";
import { DATA, laptop, MORE, RANDOM, startPlanner, UNIT } from "./bare.ts";

const LOCK = "app/.terraform.lock.hcl";
const INFERRED = { binary: "tofu", binaryFrom: { source: "default" } };

async function start() {
  const planner = await startPlanner();
  await planner.worker();
  return planner;
}

test("a unit whose state is Terraform's is planned and applied by Terraform", async () => {
  const planner = await start();
  const main = planner.backend + DATA;
  await (await laptop({ "app/main.tf": main })).apply("terraform");
  const planned = await planner.plan({ "app/terragrunt.hcl": "", "app/main.tf": main + MORE }, INFERRED, UNIT);
  expect(planned.summary).toMatchObject({ binaryVersion: expect.stringMatching(/^terraform /), counts: { add: 1 } });
  expect(await planned.apply()).toMatchObject({ kind: "applied" });
});

test("a unit is planned again with the binary that its module's `required_version` needs", async () => {
  const planner = await start();
  const main = `${planner.backend}terraform { required_version = ">= 1.15" }\n${DATA}`;
  const planned = await planner.plan({ "app/terragrunt.hcl": "", "app/main.tf": main }, INFERRED, UNIT);
  expect(planned).toMatchObject({ summary: { binaryVersion: expect.stringMatching(/^terraform /) } });
});

test("`init` completes a unit's lock file unless `require_lock_file` is set, and the plan may not", async () => {
  const planner = await start();
  const files = { "app/terragrunt.hcl": "", "app/main.tf": planner.backend + RANDOM, [LOCK]: "# None\n" };
  expect((await planner.plan(files, { requireLockFile: true }, UNIT)).said).toMatch(
    /Nothing pins .*random.*`terragrunt run --working-dir=app --tf-path=tofu -- providers lock -platform=/,
  );
  expect(await (await planner.plan({}, {}, UNIT)).apply()).toMatchObject({ kind: "applied" });
  for (const place of [".", "../../.."]) {
    const writer = `data "external" "a" { program = ["sh", "-c", "echo >> ${place}/.terraform.lock.hcl; echo {}"] }\n`;
    const refused = await planner.plan({ "app/writer.tf": writer }, {}, UNIT);
    expect(refused.said).toContain("The plan changed the stack's own configuration");
  }
});

test("a `const` variable from `extra_arguments` is shown and applied, and a `check` block's read is no change", async () => {
  const planner = await start();
  const files = {
    "app/terragrunt.hcl": `terraform {
      extra_arguments "from" {\n commands = ["init", "plan", "apply"]\n arguments = ["-var", "from=./m"]\n}\n}`,
    "app/m/main.tf": DATA,
    "app/main.tf": `${planner.backend}variable "from" {\n type = string\n const = true\n}
      module "m" { source = var.from }
      check "c" {
        data "external" "health" { program = ["sh", "-c", "echo {}", timestamp()] }
        assert {\n condition = data.external.health.result != null\n error_message = "Down."\n}
      }`,
  };
  const plan = () => planner.plan(files, { binary: "terraform" }, UNIT);
  expect(await (await plan()).apply()).toMatchObject({ kind: "applied" });
  expect(await plan()).toMatchObject({ summary: { hasChanges: false } });
});
