import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { startStateServer } from "../../src/demo/state-server.ts";
import { scratchDirectory } from "./github/world.ts";

test.each(["tofu", "terraform"])("%s keeps and locks its state in the state server", async (binary) => {
  const server = await startStateServer();
  onTestFinished(() => server.stop());
  const cwd = await scratchDirectory();
  const name = "live/app@eu";
  const address = server.address(name);
  await writeFile(
    join(cwd, "main.tf"),
    `terraform {
      backend "http" {
        address        = "${address}"
        lock_address   = "${address}"
        unlock_address = "${address}"
      }
    }
    variable "input" {}
    resource "terraform_data" "one" { input = var.input }
    output "result" { value = terraform_data.one.output }`,
  );
  const env = { PATH: process.env.PATH, HOME: cwd, CHECKPOINT_DISABLE: "1" };
  const run = (...args: string[]) => execa(binary, args, { cwd, env, extendEnv: false, stdin: "ignore" });
  const apply = (input: string) => run("apply", "-auto-approve", "-no-color", `-var=input=${input}`);

  await run("init");
  expect(server.state(name)).toBeUndefined();
  await apply("first");
  expect(server.state(name)).toMatchObject({ outputs: { result: { value: "first" } }, resources: [{ name: "one" }] });
  expect(server.locked(name)).toBe(false);

  await fetch(address, { method: "LOCK", body: JSON.stringify({ ID: "someone-else" }) });
  expect(server.locked(name)).toBe(true);
  await expect(apply("second")).rejects.toThrow("someone-else");
  expect((await fetch(address, { method: "UNLOCK", body: JSON.stringify({ ID: "mine" }) })).status).toBe(409);
  expect((await fetch(`${address}?ID=mine`, { method: "POST", body: "{}" })).status).toBe(409);
  server.forceUnlock(name);

  server.failWrites = true;
  await expect(apply("third")).rejects.toThrow("errored.tfstate");
  expect(existsSync(join(cwd, "errored.tfstate"))).toBe(true);
  expect(server.state(name)?.outputs.result?.value).toBe("first");
  expect(server.locked(name)).toBe(false);
});
