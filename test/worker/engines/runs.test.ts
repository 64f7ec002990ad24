import { appendFile, chmod, mkdir, readdir, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { which } from "../../../src/toolchain/which.ts";
import { binaryRelease, startMirror, trusting } from "../../support/releases.ts";
import { createApplyGate } from "../../support/repository.mjs";
import { eventually, HTTP_BACKEND, startBench, writeFiles } from "../support/bench.ts";
import { AS_IN_A_CONTAINER, publicPath } from "../support/sandboxes.ts";

const FILES = { "app/main.tf": `${HTTP_BACKEND}resource "terraform_data" "one" {}` };
const choice = (source, type, meta = {}) => ({ source, type, meta, version: null, sha256: null });
const planOf = (stack) => ({ kind: "plan", stack, preview: false, given: {} });

/** Loses exit code 2, and does at the apply what `meta.fault` says. */
const SHARED = `
  import { writeFileSync } from "node:fs";
  const FAULTS = {
    "crashed": () => Promise.reject(new Error("CANARY")),
    "ended without an exit code": async () => {},
    "idle": async () => 0,
    "stopped answering": () => new Promise(() => writeFileSync(new URL("hangs", import.meta.url), "")),
  };
  export default {
    run(request, call) {
      call.log("warn", "runs " + request.args[0]);
      return request.args[0] === "apply" && request.meta.fault ? FAULTS[request.meta.fault]() : call.exec(request).then((code) => code % 2);
    },
  };`;

async function site(operator = {}) {
  const bench = await startBench();
  const at = (name) => join(bench.root, "engines", name);
  await writeFiles(bench.root, { "engines/shared.mjs": SHARED, "engines/noisy": "#!/bin/sh\necho CANARY\n" });
  await chmod(at("noisy"), 0o755);
  await bench.configure({ engines: { allow: [at("*")], patience: "1s" }, ...operator });
  return { bench, at, log: async ({ id }) => String(await bench.artifacts.readLog(id)) };
}

test("an engine that fails in an apply makes it unknown, and one that has changed since the plan starts none", async () => {
  const { bench, at } = await site();
  await bench.worker();
  const job = await bench.planned(await bench.stack(FILES, { engine: choice(at("shared.mjs"), "shared") }));
  expect(job.bundleDigest).toEqual(expect.any(String));
  for (const fault of ["crashed", "ended without an exit code", "stopped answering"]) {
    const settings = { ...job.stack.settings, engine: choice(at("shared.mjs"), "shared", { fault }) };
    const run = await bench.offer({ ...job, stack: { ...job.stack, settings } });
    if (fault === "stopped answering") {
      await eventually(() => stat(at("hangs")));
      run.heartbeat = "cancelled";
    }
    expect(await bench.outcomeOf(run)).toMatchObject({
      kind: "apply-unknown",
      problem: { summary: `The engine ${fault} during the apply, so what the binary did is not known.` },
    });
  }
  const idle = { ...job.stack.settings, engine: choice(at("shared.mjs"), "shared", { fault: "idle" }) };
  expect(await bench.run({ ...job, stack: { ...job.stack, settings: idle } })).toMatchObject({
    kind: "apply-unknown",
    problem: { summary: expect.stringContaining("does not say that the apply completed") },
  });
  await appendFile(at("shared.mjs"), "throw new Error('It was loaded.');");
  expect(await bench.run(job)).toMatchObject({
    kind: "plan-unusable",
    problem: { summary: expect.stringContaining("which has changed since") },
  });
});

test("a plan fails with the reason, and never runs the binary in an engine's place", async () => {
  const mirror = await startMirror(await binaryRelease("tofu", "1.9.0", "#!/bin/sh\necho OpenTofu v1.9.1\n"));
  const { bench, at, log } = await site({ ...(await trusting(mirror)), engines: { allow: "/**/engines/*" } });
  await bench.worker();
  const stack = await bench.stack(FILES);
  for (const [settings, said] of [
    [{ engine: choice(join(bench.root, "other"), "rpc") }, "the operator has not allowed it"],
    [{ engine: choice("./engines/e", "rpc") }, "the operator has not allowed it"],
    [{ engine: choice(at("missing"), "rpc") }, "is not a file where this stack runs"],
    [{ engine: { ...choice(at("noisy"), "rpc"), sha256: "0".repeat(64) } }, "has the SHA-256"],
    [{ engine: choice(at("noisy"), "shared") }, "The engine could not be started."],
    [{ engine: choice(at("shared.mjs"), "rpc") }, "is a module with no `#!` line"],
    [{ binaryVersion: "1.9.0" }, "pinned to version `1.9.0`, and what ran is `tofu 1.9.1`"],
    [{ binaryVersion: "1.8.0" }, "answered 404"],
    [{ engine: choice(at("noisy"), "rpc") }, "`version` failed, because the engine printed something other than"],
  ]) {
    const run = await bench.offer(planOf({ ...stack, settings: { ...stack.settings, ...settings } }));
    const outcome = await bench.outcomeOf(run);
    expect(outcome).toMatchObject({ kind: "failed", problems: [{ summary: expect.stringContaining(said) }] });
    expect(JSON.stringify(outcome)).not.toContain("CANARY");
    expect((await log(run)).includes('"CANARY" is not')).toBe(said.includes("printed"));
  }
});

const asUnit = (stack) => ({ ...stack, kind: "terragrunt" });

test("under bubblewrap, a unit runs downloaded versions through a shared engine, and its apply is interrupted once", async () => {
  const mirror = await startMirror({
    ...(await binaryRelease("terraform", "1.15.5")),
    ...(await binaryRelease("terragrunt", "1.0.6")),
  });
  const { bench, at, log } = await site();
  await bench.configure({ sandbox: "bubblewrap", ...(await trusting(mirror)), engines: { allow: at("*") } });
  const PATH = [dirname(which("bwrap", process.env.PATH)), dirname(which("git", process.env.PATH)), "/bin"].join(":");
  await writeFiles(bench.root, {
    "old/terraform": "#!/bin/sh\necho Terraform v1.5.7\n",
    "old/terragrunt": "#!/bin/sh\n",
  });
  for (const name of ["terraform", "terragrunt"]) await chmod(join(bench.root, "old", name), 0o755);
  const environment = { PATH: `${bench.root}/old:${PATH}`, PLANLOCK_DOWNLOAD_DIR: join(bench.root, "central") };
  await bench.workerProcess("worker", environment).ready();

  const applyGate = await createApplyGate("slow", "depends_on = [terraform_data.one]");
  const files = { "app/main.tf": `${FILES["app/main.tf"]}\n${applyGate.code}`, "app/terragrunt.hcl": "" };
  const pins = { binary: "terraform", binaryVersion: "1.15.5", terragruntVersion: "1.0.6" };
  const job = await bench.planned(
    asUnit(await bench.stack(files, { ...pins, engine: choice(at("shared.mjs"), "shared") })),
  );
  expect(job.binaryVersion).toBe("terraform 1.15.5 and terragrunt 1.0.6");

  const run = await bench.offer(job);
  await applyGate.entered();
  run.heartbeat = "cancelled";
  expect(await bench.outcomeOf(run)).toMatchObject({ kind: "apply-failed" });
  expect(await log(run)).toMatch(/\[engine warn\] runs apply[^]*Interrupt received/);
  expect(await log(run)).not.toContain("Two interrupts");
  expect(bench.states.state("app").resources.map(({ name }) => name)).toContain("one");
  expect(mirror.requests).toHaveLength(6);
  expect(await readdir(join(bench.root, "central"))).toHaveLength(2);
});

/** Runs must be able to read Planlock's own code, and a checkout may lie in a private home. */
async function publicCheckout(root) {
  const steps = resolve(".").split("/");
  const above = await Promise.all(steps.map((_, index) => stat(`${steps.slice(0, index + 1).join("/")}/`)));
  if (above.every(({ mode }) => mode & 1)) return resolve(".");
  await mkdir(join(root, "planlock"));
  const parts = ["dist", "node_modules", "package.json", "app.yml", "test"];
  await execa("cp", ["-aL", ...parts, join(root, "planlock")]);
  return join(root, "planlock");
}

test("a unit is applied through an engine that loses exit code 2", async () => {
  const { bench, at } = await site();
  await bench.worker();
  const files = { "app/main.tf": `${HTTP_BACKEND}output "only" { value = 1 }`, "app/terragrunt.hcl": "" };
  const job = await bench.planned(asUnit(await bench.stack(files, { engine: choice(at("shared.mjs"), "shared") })));
  expect(await bench.run(job)).toMatchObject({ kind: "applied", outputs: { only: { value: 1 } } });
});

test("under a user of its own, a unit is planned through an rpc engine, whose crash makes the apply unknown", async () => {
  const { bench, log } = await site();
  const checkout = await publicCheckout(bench.root);
  const source = join(checkout, "test/fixtures/engines/faulty.mjs");
  await bench.configure({ sandbox: "user", provider_mirror: undefined, engines: { allow: source } });
  const launcher = ["env", "-C", checkout, ...AS_IN_A_CONTAINER];
  await bench.workerProcess("worker", { PATH: await publicPath(bench.root) }, launcher).ready();

  const engine = choice(source, "rpc", { fault: "crash", at: "apply" });
  const job = await bench.planned(asUnit(await bench.stack({ ...FILES, "app/terragrunt.hcl": "" }, { engine })));
  const run = await bench.offer(job);
  expect(await bench.outcomeOf(run)).toMatchObject({
    kind: "apply-unknown",
    problem: { summary: expect.stringContaining("The engine crashed during the apply") },
  });
  expect(await log(run)).toContain("its Run stream broke");
});
