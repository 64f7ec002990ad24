import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { scratch, writeFiles } from "../worker/support/bench.ts";

const { bin } = JSON.parse(await readFile("package.json", "utf8"));

async function unit(source, files = {}) {
  const root = await scratch();
  await writeFiles(root, {
    "terragrunt.hcl": `
      engine {
        source = "${source}"
        meta   = { team = "é", sizes = [1, 2] }
      }
      inputs = { name = "world" }`,
    "main.tf": `
      terraform {
        backend "local" { path = "${root}/state.json" }
      }
      variable "name" {}
      resource "terraform_data" "one" { input = var.name }`,
    ...files,
  });
  const env = { TG_EXPERIMENT: "iac-engine", TG_NON_INTERACTIVE: "true", TG_NO_COLOR: "true", HOME: root };
  return {
    root,
    run: (...args) => execa("terragrunt", ["run", "--", ...args], { cwd: root, env, reject: false, all: true }),
  };
}

test.each([
  ["opentofu", "OpenTofu"],
  ["terraform", "Terraform"],
])("the real Terragrunt plans and applies a saved plan through planlock-engine-%s", async (name, product) => {
  const { root, run } = await unit(resolve(bin[`planlock-engine-${name}`]));
  const plan = join(root, "saved");
  const planned = await run("plan", "-no-color", `-out=${plan}`);
  expect(planned.all).toContain(`engine: ${product} will perform the following actions`);
  expect([planned.exitCode, existsSync(join(root, "state.json"))]).toEqual([0, false]);

  const applied = await run("apply", "-no-color", plan);
  expect(applied.all).toContain("engine: Apply complete! Resources: 1 added");
  expect(applied.exitCode).toBe(0);
  const { resources } = JSON.parse(await readFile(join(root, "state.json"), "utf8"));
  expect(resources[0].instances[0].attributes.output.value).toBe("world");
});

test("a served engine gets Terragrunt's `meta`, and Terragrunt does not take its throwing for success", async () => {
  const directory = await scratch();
  await writeFiles(directory, {
    engine: `#!/usr/bin/env node
      import(${JSON.stringify(resolve("dist/src/engine/index.js"))}).then(({ serveEngine }) =>
        serveEngine({ run: async ({ meta }) => Promise.reject(new Error(meta.team + meta.sizes[1])) }));`,
  });
  await execa("chmod", ["+x", join(directory, "engine")]);
  const failed = await (await unit(join(directory, "engine"))).run("init");
  expect(failed.all).toContain("The engine crashed: é2");
  expect(failed.exitCode).toBe(1);
});
