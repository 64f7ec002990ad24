import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, it } from "vitest";
import { startTerragruntBench } from "../../worker/drivers/terragrunt/bench.ts";
import { HTTP_BACKEND } from "../../worker/support/bench.ts";
import { moduleRepository, startWorkerUnder } from "../../worker/support/sandboxes.ts";

/*
 * The fixture holds version 1 bundles, as a worker of commit 31cd1a0 stored them in Redis. A plan fits only the release
 * of the binary that made it. When the tests' tools change, build that commit in some DIRECTORY and record them again:
 *
 *   RECORD_WITH=DIRECTORY npm run test:slow -- test/protocol/artifacts/released.test.ts -t none
 */
const FIXTURE = join(import.meta.dirname, "../../fixtures/formats/bundles-1.json");
const KEY = Buffer.alloc(32, 1);

const MODULE = `
  variable "id" { default = "none" }
  data "archive_file" "a" {
    type        = "zip"
    source_file = "\${path.module}/text"
    output_path = "\${path.cwd}/build/a.zip"
  }
  resource "terraform_data" "a" {
    provisioner "local-exec" { command = "grep fetched \${path.module}/text && test -s \${data.archive_file.a.output_path}" }
  }
  output "id" { value = var.id }`;

/** Addresses come from variables, since a plan would keep a port. The module's server is gone when it is applied. */
function filesFor(source: string): Record<string, string> {
  return {
    "app/main.tf": `${HTTP_BACKEND}module "m" { source = "${source}" }\noutput "id" { value = module.m.id }`,
    "up/terragrunt.hcl": 'remote_state {\n backend = "http"\n config = { address = get_env("UP_ADDRESS") }\n}',
    "unit/backend.tf": HTTP_BACKEND,
    "unit/terragrunt.hcl": `
      dependency "up" { config_path = "../up" }
      terraform {
        source = "${source}"
        after_hook "output" {
          commands = ["apply"]
          execute  = ["sh", "-c", "echo after $(tofu output -raw id)"]
        }
      }
      inputs = { id = dependency.up.outputs.id }`,
  };
}

it.each(["none", "bubblewrap", "user"])("applies the bundles of the first release under %s", async (sandbox) => {
  const estate = await startTerragruntBench("tofu");
  KEY.copy(estate.keys[0]);
  await estate.setOutputs("up", { id: "real" });
  const names = ["app", "unit", "up"];
  const secrets = Object.fromEntries(names.map((name) => [name, { ref: `env:STATE_${name}`, repos: ["acme/*"] }]));
  const environment = Object.fromEntries(names.map((name) => [`STATE_${name}`, estate.states.address(name)]));
  async function stackOf(path: string, source: string) {
    const settings = { requireLockFile: false, env: { TF_HTTP_ADDRESS: path, UP_ADDRESS: "up" } };
    return { ...(await estate.unit(path, filesFor(source), settings)), kind: path === "app" ? "module" : "terragrunt" };
  }

  if (process.env.RECORD_WITH !== undefined) {
    await estate.configure({ secrets });
    const { child } = estate.workerProcess("release", { ...environment, PLANLOCK_KEY: KEY.toString("hex") }, [
      "env",
      "-C",
      process.env.RECORD_WITH,
    ]);
    const source = await moduleRepository(estate, { "main.tf": MODULE, text: "fetched" });
    const plans = {};
    for (const path of ["app", "unit"]) {
      const { stack: _, ...job } = await estate.planned(await stackOf(path, source));
      plans[path] = {
        job,
        stored: (await estate.redis.getBuffer(`planlock:bundle:${job.planId}`))!.toString("base64"),
      };
    }
    await writeFile(FIXTURE, `${JSON.stringify({ source, plans }, null, 2)}\n`);
    child.kill("SIGTERM");
    await child;
  }

  const { source, plans } = JSON.parse(await readFile(FIXTURE, "utf8"));
  await startWorkerUnder(estate, sandbox, ["archive"], { operator: { secrets }, environment });
  for (const [path, id] of Object.entries({ app: "none", unit: "real" })) {
    const { job, stored } = plans[path];
    await estate.blobs.put({ kind: "bundle", id: job.planId }, Buffer.from(stored, "base64"), { ttlMs: 600_000 });
    const applied = await estate.apply({ ...job, stack: await stackOf(path, source) });
    expect(applied, applied.log).toMatchObject({ kind: "applied", outputs: { id: { value: id } } });
    expect(applied.state).toMatchObject({ lineage: estate.states.state(path).lineage });
    expect(applied.log.includes("| after real"), applied.log).toBe(path === "unit");
  }
});
