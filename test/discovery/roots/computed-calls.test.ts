import { expect, test } from "vitest";
import { affected, backend, calls, entries, resource } from "../change.ts";
import type { Files } from "../origin.ts";

const CALLER = `variable "name" {}\n${calls("../${var.name}")}`;
const ROOT = { "app/main.tf": backend("app") + CALLER };
const VALUES = { "app/terraform.tfvars": 'name = "network"' };

const change = (files: Files, text = ""): Promise<string[]> =>
  affected({ "network/main.tf": text + resource(), ...files }, { "network/main.tf": text + resource("2") });

test.each<[string, Files]>([
  ["a default", { "app/main.tf": backend("app") + CALLER.replace("{}", '{ default = "network" }') }],
  ["terraform.tfvars", { ...ROOT, ...VALUES }],
  ["`vars`", { ...ROOT, ...entries("path: app, vars: {name: network}") }],
  ["`var_files`", { ...ROOT, "app/x.tfvars": 'name = "network"', ...entries("path: app, var_files: [x.tfvars]") }],
  [
    "its caller",
    { "app/main.tf": backend("app") + calls("../wrapper", 'name = "network"'), "wrapper/main.tf": CALLER },
  ],
  ["a unit's inputs", { "app/main.tf": CALLER, "app/terragrunt.hcl": 'inputs = { name = "network" }' }],
])("a module that is called through %s is no stack", async (_, files) => {
  expect(await change(files)).toEqual(["app"]);
});

test("it stays a stack with a backend, when it is named, and when the value is not known", async () => {
  expect(await change({ ...ROOT, ...VALUES }, backend("network"))).toEqual(["app", "network"]);
  expect(await change({ ...ROOT, ...VALUES, ...entries("path: network") })).toEqual(["app", "network"]);
  expect(await change(ROOT)).toEqual(["app", "network"]);
});
