import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { expect, it } from "vitest";
import { eventually, isAlive, scratch, writeFiles } from "../worker/support/bench.ts";
import { plan, startLaptop } from "./laptop.ts";

it("plans with the user's environment and the operator's mirror, and writes nothing into the tree", async () => {
  const { root, outside, stack, status } = await startLaptop();
  await stack("a", 'variable "size" {}\nresource "random_id" "a" { byte_length = var.size }');
  await stack("b", "");
  await writeFiles(root, { "planlock.yml": "version: 1\nrequire_lock_file: false\nsecret_vars: {size: size}\n" });
  await writeFiles(outside, { "operator.yml": `provider_mirror: ${process.env.PLANLOCK_TEST_MIRROR}` });
  const before = await status();
  const env = { TF_VAR_size: "4", TF_CLI_ARGS_plan: "-destroy", PLANLOCK_CONFIG: join(outside, "operator.yml") };
  const { exitCode, stdout } = await plan(join(root, "b"), [], env);
  expect(stdout).toMatch(/\+ create +random_id\.a[^]*\| a +\| +1 \| +0 \| +0 \| planned[^]*\| b .*no changes/);
  expect(stdout).toContain("from secrets; here your own environment does: TF_VAR_size\n");
  expect(exitCode).toBe(0);
  expect(await status()).toBe(before);
});

it("exits 1 over max_destroy, and 0 within it", async () => {
  const { root, stack } = await startLaptop();
  await stack("a", 'resource "terraform_data" "a" {}');
  const options = { cwd: join(root, "a"), env: { TF_DATA_DIR: await scratch() } };
  await execa("tofu", ["init"], options);
  await execa("tofu", ["apply", "-auto-approve"], options);
  await stack("a", "");
  const blocked = await plan(root, ["./a/"]);
  expect(blocked).toMatchObject({ exitCode: 1, stdout: expect.stringContaining("destroys 1, and max_destroy is 0") });
  await writeFiles(root, { "planlock.yml": "version: 1\nmax_destroy: 1\n" });
  expect((await plan(root)).exitCode).toBe(0);
});

it("prints a failure's details, goes on to the next stack, and exits 1", async () => {
  const { root, stack } = await startLaptop();
  await stack("a", 'output "o" { value = tonumber("twelve") }');
  await stack("b", "");
  const { exitCode, stdout, stderr } = await plan(root);
  expect(stderr).toMatch(/a\/main\.tf:4: Invalid function argument[^]*cannot convert "twelve"/);
  expect(stdout).toMatch(/\| a .*failed[^]*\| b .*no changes/);
  expect(exitCode).toBe(1);
});

it("refuses an unknown stack with a suggestion, and plans nothing", async () => {
  const { root, stack } = await startLaptop();
  await stack("network", "");
  const refused = await plan(root, ["network", "netwrok"]);
  expect(refused).toMatchObject({
    exitCode: 1,
    stdout: "",
    stderr: expect.stringContaining("Did you mean `network`?"),
  });
});

it("takes a stack's path from the current directory, however its accents are encoded", async () => {
  const { root, stack } = await startLaptop();
  for (const name of ["dev/caf\u00e9", "prod/caf\u00e9"]) await stack(name, "");
  expect((await plan(join(root, "prod"), ["cafe\u0301/"])).stdout.match(/^Planning .*/gm)).toEqual([
    "Planning prod/caf\u00e9",
  ]);
});

it("stops at Ctrl-C, leaving no process and no directory", async () => {
  const { root, outside, stack } = await startLaptop();
  await stack("a", "");
  const slow = join(outside, "slow");
  await writeFiles(outside, {
    slow: `#!/bin/sh\n[ "$1" = plan ] || exec tofu "$@"\necho "$$ $PWD" > ${outside}/reached\nexec sleep 300\n`,
    "operator.yml": `binaries: [${slow}]`,
  });
  await execa("chmod", ["+x", slow]);
  await writeFiles(root, { "planlock.yml": `version: 1\nbinary: ${slow}\n` });
  const running = plan(root, [], { PLANLOCK_CONFIG: join(outside, "operator.yml") });
  const [pid, directory] = await eventually(async () => {
    const reached = await readFile(join(outside, "reached"), "utf8");
    expect(reached).toContain("\n");
    return reached.trim().split(" ");
  });
  process.kill(running.pid!, "SIGINT");
  expect((await running).exitCode).toBe(130);
  expect(await isAlive(Number(pid))).toBe(false);
  expect(existsSync(join(directory!, "../.."))).toBe(false);
});

it("plans through an engine once the operator's file allows it, and keeps its own token from it", async () => {
  const { root, outside, stack } = await startLaptop();
  await stack("a", 'variable "token" {}\nresource "terraform_data" "a" { for_each = toset([var.token]) }');
  await writeFiles(root, {
    "planlock.yml": "engine: {source: ./engine.mjs, type: shared}",
    "engine.mjs": `export default {
      run: (given, { exec }) => exec({ ...given, env: { ...given.env, TF_VAR_token: given.env.PLANLOCK_ENGINE_TOKEN ?? "none" } }),
    };`,
  });
  expect(await plan(root)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("engines are off") });
  await writeFiles(outside, { "operator.yml": "engines: {allow: ./engine.mjs}" });
  const env = {
    PLANLOCK_CONFIG: join(outside, "operator.yml"),
    PLANLOCK_DATA_DIR: outside,
    PLANLOCK_ENGINE_TOKEN: "t",
  };
  const { stdout } = await plan(root, [], env);
  expect(stdout).toMatch(/The shared engine `.\/engine.mjs`.* takes control[^]*terraform_data\.a\["none"\]/);
});

it("names the files that the plan rewrote in its copy", async () => {
  const { root, outside, stack } = await startLaptop();
  await stack("a", 'data "external" "a" { program = ["sh", "-c", "echo new | tee run.sh > same.sh; echo {}"] }');
  await writeFiles(root, { "a/run.sh": "old\n", "a/same.sh": "new\n" });
  await writeFiles(outside, { "operator.yml": `provider_mirror: ${process.env.PLANLOCK_TEST_MIRROR}` });
  const { stdout } = await plan(root, [], { PLANLOCK_CONFIG: join(outside, "operator.yml") });
  expect(stdout.match(/The plan .*/g)).toEqual(["The plan rewrote `a/run.sh`."]);
  expect(await readFile(join(root, "a/run.sh"), "utf8")).toBe("old\n");
});
