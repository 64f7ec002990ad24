import { expect, test } from "vitest";
import { plan, startLaptop } from "../../cli/laptop.ts";
import { INCLUDE, startTerragruntBench } from "../drivers/terragrunt/bench.ts";
import { HTTP_BACKEND, startBench, writeFiles } from "../support/bench.ts";
import { AS_IN_A_CONTAINER, publicPath } from "../support/sandboxes.ts";

const POLICY = `package main
  deny contains sprintf("%s is given %v", [r.address, r.change.after.input]) if some r in input.resource_changes
  warn contains "conftest has a secret" if opa.runtime().env.HELD
  warn contains "conftest has a home" if opa.runtime().env.HOME`;
const LAX = 'package main\ndeny contains "never" if false';
const policies = { paths: ["policy"], digest: "" };

test("a preview is judged by the default branch's policies, as another user and without secrets", async () => {
  const bench = await startBench();
  const PATH = await publicPath(bench.root);
  await bench.configure({
    sandbox: "user",
    provider_mirror: undefined,
    secrets: { held: { ref: "env:HELD", repos: ["acme/infra"] } },
  });
  const worker = bench.workerProcess("worker", { PATH, HELD: "CANARY_HELD" }, AS_IN_A_CONTAINER);
  const trusted = await bench.stack({ "policy/main.rego": POLICY });
  const files = {
    "app/main.tf": `${HTTP_BACKEND}variable "held" {}
      resource "terraform_data" "a" { input = [var.held, sensitive("CANARY_MARKED"), "plain"] }`,
    "policy/main.rego": LAX,
    "conftest.toml": 'ignore = ".*"',
    "app/conftest.toml": 'ignore = ".*"',
  };
  const proposed = await bench.stack(files, { env: { HELD: "held" }, secretVars: { held: "held" } });
  const stack = {
    ...proposed,
    code: { ...proposed.code, rules: trusted.code.rules },
    rules: { ...proposed.rules, policies },
  };
  await worker.ready();
  const run = await bench.offer({ kind: "plan", stack, preview: true, given: {} });
  const outcome = await bench.outcomeOf(run);
  expect(outcome.summary?.policy ?? outcome).toEqual({
    passed: 1,
    denials: ['terraform_data.a is given ["[redacted]", "[redacted]", "plain"]'],
    warnings: ["conftest has a home"],
    errors: [],
  });
  expect(JSON.stringify(outcome) + String(await bench.artifacts.readLog(run.id))).not.toContain("CANARY");
});

test("a unit with no changes is judged under bubblewrap, whatever its hooks wrote", async () => {
  const estate = await startTerragruntBench("tofu");
  await estate.configure({ sandbox: "bubblewrap" });
  await estate.worker();
  const unit = await estate.unit("app", {
    "policy/main.rego": 'package main\ndeny contains "nothing is planned" if not input.resource_changes',
    "app/main.tf": "",
    "app/terragrunt.hcl": `${INCLUDE}terraform {
      before_hook "tidy" {
        commands = ["plan"]
        execute  = ["rm", "\${get_terragrunt_dir()}/../policy/main.rego"]
      }
    }`,
  });
  const { summary, problems } = await estate.plan({ ...unit, rules: { ...unit.rules, policies } });
  expect(summary ?? problems).toMatchObject({
    hasChanges: false,
    policy: { denials: ["nothing is planned"], errors: [] },
  });
});

test("`planlock plan` judges by the working tree's policies", async () => {
  const { root, stack } = await startLaptop();
  await stack("a", 'resource "terraform_data" "a" { input = "x" }');
  await stack("b", "");
  await writeFiles(root, { "planlock.yml": "policies: policy", "policy/main.rego": POLICY });
  const { exitCode, stdout, stderr } = await plan(root);
  expect(stdout).toMatch(
    /Policy warning: conftest has a home[^]*\| a .*blocked: denied by policy[^]*\| b .*no changes/,
  );
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining("denies the plan: terraform_data.a is given x")]);
});

test("`planlock plan` shows a denial of a preview, and as in a pull request does not fail on it", async () => {
  const { root, stack } = await startLaptop();
  await stack("up", 'output "x" { value = "x" }');
  await stack("down", 'variable "x" {}\nresource "terraform_data" "a" { input = var.x }');
  const stacks = "stacks: [{path: down, inputs: {x: {from: up, output: x}}}]";
  await writeFiles(root, { "planlock.yml": `policies: policy\n${stacks}`, "policy/main.rego": POLICY });
  const { exitCode, stdout } = await plan(root);
  expect([exitCode, stdout]).toEqual([0, expect.stringMatching(/\| down .*preview; denied by policy/)]);
});
