import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, it } from "vitest";
import type { Settings } from "../../../src/domain/stacks/stack.ts";
import { BINARIES, HTTP_BACKEND, scratch, startBench, writeFiles } from "../support/bench.ts";

const RANDOM = 'resource "random_id" "a" { byte_length = 4 }\n';
const LOCAL_BACKEND = 'terraform {\n backend "local" {}\n}\n';

async function startPlanner(binary: string) {
  const bench = await startBench();
  await bench.worker();
  async function plan(files: Record<string, string>, settings: Partial<Settings> = {}, preview = false) {
    const run = await bench.offer({ kind: "plan", stack: await bench.stack(files, { binary, ...settings }), preview });
    const outcome = await bench.outcomeOf(run);
    return { outcome, log: String(await bench.artifacts.readLog(run.id)) };
  }
  async function problems(files: Record<string, string>, settings: Partial<Settings> = {}) {
    const { outcome } = await plan(files, settings);
    expect(outcome.kind).toBe("failed");
    return outcome.kind === "failed" ? outcome.problems : [];
  }
  return { bench, plan, problems };
}

async function lockFileFor(binary: string): Promise<string> {
  const cwd = await scratch();
  await writeFiles(cwd, { "main.tf": RANDOM });
  const env = { CHECKPOINT_DISABLE: "1" };
  await execa(binary, ["providers", "lock", `-fs-mirror=${process.env.PLANLOCK_TEST_MIRROR}`], { cwd, env });
  return readFile(join(cwd, ".terraform.lock.hcl"), "utf8");
}

describe.each(BINARIES)("with %s", (binary) => {
  it("publishes each error's summary and place, and keeps the detail for the run log", async () => {
    const { bench, plan } = await startPlanner(binary);
    const { outcome, log } = await plan(
      {
        "app/main.tf": `${HTTP_BACKEND}variable "size" {}\nmodule "m" {\n source = "../modules/m"\n size = var.size\n}`,
        "modules/m/main.tf": 'variable "size" {}\n\nresource "terraform_data" "a" { input = tonumber(var.size) }',
      },
      { vars: { size: "CANARY_VALUE" } },
    );
    expect(outcome).toEqual({
      kind: "failed",
      problems: [
        { summary: "Invalid function argument", remedy: expect.any(String), file: "modules/m/main.tf", line: 3 },
      ],
    });
    expect(log).toMatch(/\$ \w+ plan .*-lock=false[^]*Error: Invalid function argument[^]*CANARY_VALUE/);
    expect(bench.processLog.join()).not.toContain("CANARY");

    const source = `git::${bench.remote.cloneUrl}//modules/m`;
    const fetched = await plan({ "app/main.tf": `${HTTP_BACKEND}module "m" {\n source = "${source}"\n size = "x"\n}` });
    expect(fetched.outcome.problems).toEqual([{ summary: "Invalid function argument", remedy: expect.any(String) }]);

    const broken = await plan({ "app/main.tf": `${HTTP_BACKEND}locals {\n` });
    expect(broken.outcome).toMatchObject({
      problems: [{ summary: "Unclosed configuration block", file: "app/main.tf", line: 4 }],
    });
  });

  it("refuses state that would be thrown away", async () => {
    const { bench, problems } = await startPlanner(binary);
    const refusal = async (main: string, settings: Partial<Settings>) =>
      (await problems({ "app/main.tf": main }, settings))[0];
    expect((await refusal("locals {}", {}))?.summary).toContain("no backend");
    expect((await refusal(LOCAL_BACKEND, { backend: { path: "../state" } }))?.remedy).toContain("`path`");
    const inWorkspace = { workspace: "prod", backend: { path: join(bench.root, "state") } };
    expect((await refusal(LOCAL_BACKEND, inWorkspace))?.remedy).toContain("`workspace_dir`");
  });

  it("holds a stack that needs providers to its lock file", async () => {
    const { plan, problems } = await startPlanner(binary);
    const lock = await lockFileFor(binary);
    expect(await problems({ "app/main.tf": HTTP_BACKEND + RANDOM })).toMatchObject([
      { summary: expect.stringContaining("no lock file"), file: "app/.terraform.lock.hcl" },
    ]);
    const [unlisted] = await problems({ "app/.terraform.lock.hcl": "" });
    expect(unlisted?.remedy).toContain("does not list the providers");
    const [mismatch] = await problems({ "app/.terraform.lock.hcl": lock.replace(/h1:..../, "h1:AAAA") });
    expect(mismatch?.remedy).toContain("no checksum");
    const { outcome } = await plan({ "app/.terraform.lock.hcl": lock });
    expect(outcome).toMatchObject({ kind: "planned", summary: { hasChanges: true, counts: { add: 1 } } });
  });

  it("says that a workspace needs a backend that can create it", async () => {
    const { problems } = await startPlanner(binary);
    const [problem] = await problems({ "app/main.tf": HTTP_BACKEND }, { workspace: "prod" });
    expect(problem?.remedy).toContain("needs write access to the backend");
  });
});

it("stores no bundle for a preview or an empty plan, and gives equal plans one fingerprint", async () => {
  const { bench, plan } = await startPlanner("tofu");
  const empty = await plan({ "app/main.tf": HTTP_BACKEND });
  expect(empty.outcome).toMatchObject({ summary: { hasChanges: false, bundleDigest: null } });
  const preview = await plan({ "app/main.tf": `${HTTP_BACKEND}resource "terraform_data" "a" {}` }, {}, true);
  expect(await bench.stored("bundle")).toEqual([]);
  const real = await plan({});
  if (real.outcome.kind !== "planned") throw new Error(real.log);
  expect(real.outcome.summary.bundleDigest).toMatch(/^[0-9a-f]{64}$/);
  expect(preview.outcome).toEqual({ ...real.outcome, summary: { ...real.outcome.summary, bundleDigest: null } });
});

it("refuses an unlisted binary, a missing variable file and a malformed backend setting", async () => {
  const { problems } = await startPlanner("tofu");
  const files = { "app/main.tf": HTTP_BACKEND };
  expect((await problems(files, { binary: "/bin/true" }))[0]?.summary).toContain("has not listed");
  expect(await problems(files, { varFiles: ["app/prod.tfvars"], backend: { "a b": 1 } })).toMatchObject([
    { summary: "`a b` is not the name of a backend setting." },
    { summary: "The variable file `app/prod.tfvars` is not in the repository, or a link leads out of it on the way." },
  ]);
});
