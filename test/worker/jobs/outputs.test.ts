import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { expect, it } from "vitest";
import { noLinks } from "../../support/samples.ts";
import { HTTP_BACKEND, startBench, TOKEN } from "../support/bench.ts";

const VALUE = '{ big = 12345678901234567890123, third = 1 / 3, text = "$${CANARY} %%{x}", list = [true, null] }';
const UPSTREAM = `${HTTP_BACKEND}
  resource "terraform_data" "a" {}
  output "value" { value = ${VALUE} }
  output "regions" { value = ["eu", 7] }
  output "later" { value = { id = terraform_data.a.id } }
  output "token" { value = "${TOKEN}" }
  output "nothing" { value = null }
  output "password" {
    value     = "CANARY_PASSWORD"
    sensitive = true
  }`;
const links = { ...noLinks(), exported: ["value", "later", "token", "password"], listed: ["regions", "value"] };

it("gives a value one hash, whether planned or read, and passes it on exactly", async () => {
  const bench = await startBench();
  await bench.worker();
  const upstream = { ...(await bench.stack({ "app/main.tf": UPSTREAM })), links };
  expect(await bench.run({ kind: "read", stack: upstream })).toEqual({ kind: "read", outputs: {}, values: {} });
  expect(bench.states.state("app")).toBeUndefined();

  const first = await bench.offer({ kind: "plan", stack: upstream, preview: false });
  const planned = await bench.outcomeOf(first);
  const present = ["later", "password", "regions", "token", "value"];
  const known = { value: expect.any(String) };
  expect(planned.summary.outputs).toEqual({ present, changed: present, sensitive: ["password", "token"], known });
  await bench.run({ kind: "apply", stack: upstream, planId: first.id, ...planned.summary });

  const read = await bench.offer({ kind: "read", stack: upstream });
  const { outputs, values } = await bench.outcomeOf(read);
  expect(outputs).toMatchObject({
    value: { hash: planned.summary.outputs.known.value, sensitive: false, names: null },
    regions: { names: ["eu", "7"] },
    token: { sensitive: true },
    password: { sensitive: true },
  });
  expect(new Set(Object.keys(values))).toEqual(new Set([outputs.later.hash, outputs.value.hash]));
  expect(String(await bench.artifacts.readLog(read.id))).not.toMatch(/CANARY|123456789/);

  const { hash } = outputs.value;
  const given = { from: { hash, sealed: values[hash] } };
  const files = {
    "app/main.tf": `${HTTP_BACKEND}variable "from" {}\noutput "same" { value = var.from }`,
    "app/old.auto.tfvars": "from = 1",
  };
  const backend = { address: bench.states.address("downstream") };
  const downstream = { ...(await bench.stack(files, { backend })), links: { ...links, exported: ["same"] } };
  const second = await bench.offer({ kind: "plan", stack: downstream, preview: false, given });
  const { summary } = await bench.outcomeOf(second);
  expect(summary.outputs.known).toEqual({ same: hash });
  const applied = await bench.run({ kind: "apply", stack: downstream, given, planId: second.id, ...summary });
  expect(applied.outputs.same.value).toMatchObject({ big: "12345678901234567890123", text: "${CANARY} %{x}" });

  const changed = UPSTREAM.replace("sensitive = true", "").replace(/output "regions".*/, "");
  const third = await bench.stack({ "app/main.tf": changed });
  expect((await bench.run({ kind: "plan", stack: third, preview: true })).summary.outputs).toMatchObject({
    changed: ["password", "regions"],
    sensitive: ["token"],
  });
  const destroy = await bench.run({ kind: "plan", stack: { ...upstream, removed: true }, preview: true });
  expect(destroy.summary.outputs).toEqual({ present: [], changed: present, sensitive: [], known: {} });
});

it("creates no workspace to read it, and fails when the state cannot be read", async () => {
  const bench = await startBench();
  await bench.worker();
  const backend = { workspace_dir: join(bench.root, "states") };
  const files = { "app/main.tf": 'terraform {\n backend "local" {}\n}\noutput "a" { value = terraform.workspace }' };
  const stack = await bench.stack(files, { binary: "terraform", backend, workspace: "prod" });
  expect(await bench.run({ kind: "read", stack })).toEqual({ kind: "read", outputs: {}, values: {} });
  expect(await readdir(bench.root)).not.toContain("states");

  const address = bench.states.address("garbled");
  await fetch(address, { method: "POST", body: "not a state" });
  const broken = await bench.stack({ "app/main.tf": HTTP_BACKEND }, { backend: { address } });
  expect((await bench.run({ kind: "read", stack: broken })).kind).toBe("failed");
});
