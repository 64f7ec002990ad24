import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { startStateServer } from "../../../../src/demo/state-server.ts";
import { BINARIES, scratch } from "../../support/bench.ts";

/** The backend refuses the state, and the apply's own provisioner has filled the disk by then. */
async function applyOnFullDisk(binary, reserve, mebibytes = 48) {
  const states = await startStateServer();
  onTestFinished(() => states.stop());
  states.failWrites = true;
  const configuration = `
    terraform {
      backend "http" { address = "${states.address("a")}" }
    }
    resource "terraform_data" "x" {
      input = [123456789012345678901234567890, join("", [for n in range(1000) : "0123456789"])]
      provisioner "local-exec" { command = "cat /dev/zero > filler 2> /dev/null || true" }
    }`;
  const disk = await scratch();
  const mounts = ["--dev-bind", "/", "/", "--size", String(mebibytes * 2 ** 20), "--tmpfs", disk];
  const script = ["test/worker/drivers/state/apply-on-full-disk.mjs", disk, configuration, binary, reserve];
  return JSON.parse((await execa("bwrap", [...mounts, process.execPath, ...script])).stdout);
}

test.each(BINARIES)("%s: the room that was set aside keeps a refused state whole on a full disk", async (binary) => {
  const { report, state } = await applyOnFullDisk(binary, "reserve");
  expect(report).toMatchObject({ erroredState: true, unsaved: { size: 1 } });
  expect(JSON.parse(state).resources[0].name).toBe("x");
  expect(state).toContain("123456789012345678901234567890");
});

test("without that room the state is called lost, and no empty file is kept", async () => {
  expect(await applyOnFullDisk("tofu", "none")).toEqual({ report: { erroredState: false, unsaved: "lost" } });
});

test("a disk with no room to set aside refuses the apply", async () => {
  const { problem } = await applyOnFullDisk("tofu", "reserve", 8);
  expect(problem.summary).toContain("no room to keep the state");
});
