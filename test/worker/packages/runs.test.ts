import { expect, it } from "vitest";
import { HTTP_BACKEND, startBench } from "../support/bench.ts";
import { startPackageHost, tgz } from "./fixture.ts";

function release(version: string): Buffer {
  return tgz({
    [`dns-${version}/zone/main.tf`]: `variable "name" {}
      variable "ttl" {}
      output "zone" { value = var.name }
      module "record" {
        source = "../modules/record"
        text   = "\${var.name} \${var.ttl}"
      }`,
    [`dns-${version}/zone/terraform.tfvars`]: 'name = "theirs"',
    [`dns-${version}/modules/record/main.tf`]: `variable "text" {}
      resource "terraform_data" "record" { input = "\${var.text} ${version}" }`,
  });
}

it("plans and applies a package in a sandbox, then its next version, and reads it", async () => {
  const [bench, packageHost] = [await startBench(), await startPackageHost()];
  await bench.configure({ sandbox: "bubblewrap", package_hosts: [packageHost.host] });
  await bench.worker();
  const files = {
    "app/backend.tf": HTTP_BACKEND,
    "app/terraform.tfvars": 'name = "ours"',
    "shared.tfvars": "ttl = 60",
    "modules/record/main.tf": "The repository's own, which must not be called.",
  };
  for (const [version, counts] of [
    ["1.0", { add: 1, change: 0 }],
    ["1.1", { add: 0, change: 1 }],
  ] as const) {
    const source = packageHost.publish(release(version), "zone");
    const job = await bench.planned(await bench.stack(files, { source, varFiles: ["shared.tfvars"] }));
    expect(job.counts).toMatchObject(counts);
    expect(await bench.run(job)).toMatchObject({ kind: "applied" });
    const [record] = bench.states.state("app")!.resources;
    expect(record!.instances[0]!.attributes).toMatchObject({ input: { value: `ours 60 ${version}` } });
  }
  const latest = await bench.stack({}, { source: packageHost.publish(release("1.1"), "zone") });
  expect(await bench.run({ kind: "read", stack: latest })).toMatchObject({ outputs: { zone: { sensitive: false } } });
  expect(packageHost.requests).toHaveLength(3);

  const outcomeFor = async (url: string) => {
    const stack = await bench.stack({}, { source: { url, sha256: "0".repeat(64), moduleDir: null } });
    return bench.run({ kind: "plan", stack, preview: false, given: {} });
  };
  expect(await outcomeFor(`http://${packageHost.host}/gone.tgz`)).toMatchObject({
    kind: "failed",
    problems: [{ summary: expect.stringContaining("status 404") }],
  });
  expect(await outcomeFor(packageHost.route((_, response) => response.writeHead(503).end()))).toMatchObject({
    kind: "retry",
    problem: { summary: expect.stringContaining("status 503") },
  });
});
