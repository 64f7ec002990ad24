import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { BINARIES, eventually, HTTP_BACKEND, startBench, TOKEN } from "../support/bench.ts";
import { timesAsked } from "../support/protocol-server.ts";
import { directoryOf } from "../support/sandboxes.ts";

const SIMPLE = { "app/main.tf": `${HTTP_BACKEND}resource "terraform_data" "a" { input = path.cwd }` };

describe.each(BINARIES)("with %s", (binary) => {
  it("applies on another worker exactly what was planned", async () => {
    const bench = await startBench();
    vi.stubEnv("TF_VAR_inherited", "CANARY_WORKER");
    onTestFinished(() => void vi.unstubAllEnvs());
    const outside = join(bench.root, "outside.txt");
    await writeFile(outside, "at plan time");
    const stack = await bench.stack(
      {
        "modules/name/main.tf":
          'resource "random_id" "id" { byte_length = 4 }\noutput "hex" { value = random_id.id.hex }',
        "vars/prod.tfvars": '\uFEFFsize = 2\r\nzone = "b"\r\npass = "CANARY_EPHEMERAL"\r\n',
        "app/terraform.tfvars": 'size = 1\nzone = "a"',
        "app/errored.tfstate": "committed by mistake",
        "app/main.tf": `${HTTP_BACKEND}
          variable "size" {}
          variable "zone" {}
          variable "tags" {}
          variable "inherited" { default = "nothing" }
          variable "secret" { sensitive = true }
          variable "pass" { ephemeral = true }
          module "name" { source = "../modules/name" }
          data "local_file" "outside" { filename = "${outside}" }
          resource "terraform_data" "a" {
            input = { cwd = path.cwd, read = data.local_file.outside.content, inherited = var.inherited }
            provisioner "local-exec" { command = "env > ${bench.root}/env; echo \${var.pass} > ${bench.root}/pass" }
          }
          output "seen" { value = terraform_data.a.output }
          output "vars" { value = [var.size, var.zone, var.tags] }
          output "hex" { value = module.name.hex }
          output "big" { value = 12345678901234567890123 }
          output "secret" {
            value     = var.secret
            sensitive = true
          }`,
      },
      {
        binary,
        requireLockFile: false,
        parallelism: 2,
        varFiles: ["vars/prod.tfvars"],
        vars: { size: 3, tags: { list: [true, null, "${x}"] }, secret: "CANARY_SECRET" },
      },
    );
    const planner = await bench.worker("planner");
    const job = await bench.planned(stack);
    await planner.drain();
    expect(job.binaryVersion).toMatch(new RegExp(`^${binary} 1\\.\\d+\\.\\d+$`));
    expect(bench.states.state("app")).toBeUndefined();
    expect((await bench.stored("bundle")).find(({ id }) => id === job.planId).bytes).toBeLessThan(100_000);

    await writeFile(outside, "at apply time");
    await bench.worker("applier");
    let atReport: { log: string; directoryExists: boolean } | undefined;
    const run = await bench.offer(job, {
      async beforeAnswer(step) {
        if (step !== "result") return;
        const home = /^HOME=(.*)/m.exec(await readFile(join(bench.root, "env"), "utf8"))![1]!;
        atReport = {
          log: String(await bench.artifacts.readLog(run.id)),
          directoryExists: existsSync(join(home, "..")),
        };
      },
    });
    const outcome = await bench.outcomeOf(run);

    const cwd = expect.stringMatching(/\/tmp\/planlock-\w{12}\/work\/infra\/app$/);
    expect(outcome).toEqual({
      kind: "applied",
      outputs: {
        seen: { type: expect.anything(), value: { cwd, read: "at plan time", inherited: "nothing" } },
        vars: { type: expect.anything(), value: [3, "b", { list: [true, null, "${x}"] }] },
        hex: { type: "string", value: expect.stringMatching(/^[0-9a-f]{8}$/) },
        big: { type: "number", value: "12345678901234567890123" },
      },
      state: expect.objectContaining({ lineage: bench.states.state("app").lineage }),
    });
    expect(bench.states.locked("app")).toBe(false);
    expect(await readFile(join(bench.root, "pass"), "utf8")).toBe("CANARY_EPHEMERAL\n");
    const names = (await readFile(join(bench.root, "env"), "utf8")).match(/^\w+(?==)/gm)!;
    const own =
      /^(PATH|TZ|LANG|HOME|TMPDIR|TF_(CLI_CONFIG_FILE|IN_AUTOMATION|INPUT)|CHECKPOINT_DISABLE|(GIT_)?SSL_.*)$/;
    expect(names.filter((name) => !own.test(name) && !/^(PWD|OLDPWD|SHLVL|_.*)$/.test(name))).toEqual([]);
    expect(atReport?.directoryExists).toBe(false);
    expect(atReport?.log).toMatch(
      new RegExp(`\\$ ${binary} apply .*-parallelism=2[^]*Apply complete![^]*Result: applied`),
    );
    expect(atReport?.log + String(await bench.artifacts.readLog(job.planId))).not.toMatch(/CANARY/);
    expect(bench.processLog.join()).not.toMatch(new RegExp(`CANARY|${TOKEN}|Apply complete`));
    expect(await bench.artifacts.readErroredState(run.id)).toBeUndefined();
  });

  it("creates a workspace, applies in it, refuses the plan a second time, and destroys a removed stack", async () => {
    const bench = await startBench();
    await bench.worker();
    const states = join(bench.root, "states ${x} é");
    const stack = await bench.stack(
      {
        "app/main.tf": `terraform {\n backend "local" {}\n}
          variable "unused" {}
          resource "terraform_data" "a" {}
          output "workspace" { value = terraform.workspace }`,
      },
      { binary, workspace: "prod", backend: { workspace_dir: states }, vars: { unused: 1 } },
    );
    const resources = async () => JSON.parse(await readFile(join(states, "prod/terraform.tfstate"), "utf8")).resources;
    const job = await bench.planned(stack);
    expect(await bench.run(job)).toMatchObject({ kind: "applied", outputs: { workspace: { value: "prod" } } });
    expect(await resources()).toHaveLength(1);

    expect(await bench.run(job)).toMatchObject({
      kind: "apply-failed",
      problems: [{ summary: "Saved plan is stale", remedy: expect.stringContaining("nothing was applied") }],
    });
    expect(await bench.run(await bench.planned({ ...stack, removed: true }))).toEqual({
      kind: "applied",
      outputs: {},
      state: expect.objectContaining({ size: 0 }),
    });
    expect(await resources()).toEqual([]);
  });

  it("saves the state that the backend would not take", async () => {
    const bench = await startBench();
    await bench.worker();
    const job = await bench.planned(await bench.stack(SIMPLE, { binary }));
    bench.states.failWrites = true;
    const run = await bench.offer(job);
    expect(await bench.outcomeOf(run)).toMatchObject({ kind: "apply-failed", erroredState: true });
    const state = JSON.parse(String(await bench.artifacts.readErroredState(run.id)));
    expect(state.resources).toMatchObject([{ type: "terraform_data", name: "a" }]);
    expect(await bench.stored("errored-state")).toMatchObject([{ id: run.id, expires_at: null }]);
  });

  it("carries files that the plan generated, and the modules that it fetched", async () => {
    const bench = await startBench();
    const real = process.env
      .PATH!.split(":")
      .map((directory) => join(directory, binary))
      .find(existsSync);
    // Stands for a data source that builds an archive while planning.
    const wrapper = join(bench.root, "generating");
    const script = `#!/bin/sh\n[ "$1" = plan ] && mkdir build && echo built > build/out && rm stale\nexec ${real} "$@"\n`;
    await writeFile(wrapper, script, { mode: 0o755 });
    await writeFile(join(bench.root, "listed.yml"), `sandbox: none\nbinaries: [${wrapper}]`);
    await bench.worker("worker", { operatorFile: join(bench.root, "listed.yml") });
    const first = await bench.stack({
      "shared/main.tf": 'output "text" { value = file("${path.module}/text") }',
      "shared/text": "old",
    });
    const main = `${HTTP_BACKEND}
      module "shared" { source = "git::${bench.remote.cloneUrl}//shared" }
      resource "terraform_data" "a" {
        provisioner "local-exec" { command = "test ! -e stale && cp build/out ${bench.root}/out" }
      }
      output "text" { value = module.shared.text }`;
    const job = await bench.planned(
      await bench.stack({ "app/main.tf": main, "app/stale": "" }, { ...first.settings, binary: wrapper }),
    );
    await bench.stack({ "shared/text": "new" });
    expect(await bench.run(job)).toMatchObject({ kind: "applied", outputs: { text: { value: "old" } } });
    expect(await readFile(join(bench.root, "out"), "utf8")).toBe("built\n");
  });
});

it("never asks to start with a bundle that is missing, altered, another stack's, another version's or of other counts", async () => {
  const bench = await startBench();
  await bench.worker();
  const job = await bench.planned(await bench.stack(SIMPLE));
  const refusal = async (changed: typeof job) => {
    const run = await bench.offer(changed);
    const outcome = await bench.outcomeOf(run);
    expect(timesAsked(run, "start")).toBe(0);
    return outcome.kind === "plan-unusable" ? outcome.problem.summary : outcome;
  };
  expect(await refusal({ ...job, binaryVersion: "tofu 1.0.0" })).toContain("made by `tofu 1.0.0`");
  expect(await refusal({ ...job, stack: { ...job.stack, state: "f".repeat(16) } })).toContain("cannot be opened");
  expect(await refusal({ ...job, counts: { ...job.counts, add: 0 } })).toContain("counts that were approved");
  const { data } = (await bench.stored("bundle")).find(({ id }) => id === job.planId);
  await bench.blobs.put({ kind: "bundle", id: job.planId }, Buffer.concat([data, Buffer.from("x")]), { ttlMs: 1 });
  expect(await refusal(job)).toContain("altered");
  await bench.artifacts.discardBundles([job.planId]);
  expect(await refusal(job)).toContain("missing");
  expect(bench.states.state("app")).toBeUndefined();
});

it("applies only after the server says so, asking with one lease until it answers", async () => {
  const bench = await startBench();
  const worker = await bench.worker();
  const job = await bench.planned(await bench.stack(SIMPLE));

  const dropped = await bench.offer(job, { start: "dropped" });
  await eventually(() => expect(bench.processLog.join()).toContain('"outcome":"dropped"'));
  expect(dropped.outcomes).toEqual([]);

  const cancelled = await bench.offer(job, {
    async beforeAnswer(step) {
      if (step !== "start") return;
      cancelled.heartbeat = "cancelled";
      const beats = timesAsked(cancelled, "heartbeat");
      await eventually(() => expect(timesAsked(cancelled, "heartbeat")).toBeGreaterThan(beats + 3));
    },
  });
  expect(await bench.outcomeOf(cancelled)).toMatchObject({
    kind: "apply-failed",
    problems: [{ summary: "The run was cancelled." }, { summary: expect.stringContaining("never launched") }],
  });

  const run = await bench.offer(job, { failing: ["start"] });
  await eventually(() => expect(timesAsked(run, "start")).toBeGreaterThan(1));
  const drained = worker.drain();
  await eventually(() => expect(timesAsked(run, "start")).toBeGreaterThan(3));
  expect(bench.states.state("app")).toBeUndefined();
  run.failing = [];
  await drained;
  expect(run.outcomes).toMatchObject([{ kind: "applied" }]);
  expect(new Set(run.requests.map(({ lease }) => lease)).size).toBe(1);
});

it("moves aside, and keeps, what another installation left at the plan's path", async () => {
  const bench = await startBench();
  await bench.worker();
  const job = await bench.planned(await bench.stack(SIMPLE));
  const theirs = basename(bench.root);
  await mkdir(join(await directoryOf(bench, job.planId), theirs), { recursive: true });
  expect(await bench.run(job)).toMatchObject({ kind: "applied" });
  const kept = (await readdir("/tmp")).filter((name) => existsSync(join("/tmp", name, theirs)));
  expect(kept).toEqual([expect.stringMatching(/^planlock-/)]);
  await rm(join("/tmp", kept[0]!), { recursive: true });
});

it("lets runs of one stack take turns at its path when there is no bubblewrap", async () => {
  const bench = await startBench();
  const gate = bench.gate();
  await bench.worker();
  const job = await bench.planned(await bench.stack(gate.files));
  const applying = await bench.offer(job);
  await gate.reached();
  const plan = (timeoutMs) => {
    const stack = { ...job.stack, settings: { ...job.stack.settings, timeoutMs } };
    return bench.offer({ kind: "plan", stack, preview: true });
  };
  expect(await bench.outcomeOf(await plan(2000))).toMatchObject({
    kind: "retry",
    problem: { summary: expect.stringContaining("Another run of this stack") },
  });
  const waiting = await plan(100_000);
  await eventually(() => expect(timesAsked(waiting, "heartbeat")).toBeGreaterThan(5));
  await gate.open();
  expect(await bench.outcomeOf(applying)).toMatchObject({ kind: "applied" });
  expect(await bench.outcomeOf(waiting)).toMatchObject({ summary: { hasChanges: false } });
  expect(String(await bench.artifacts.readLog(waiting.id))).toContain("Waiting for another run of this stack");
});
