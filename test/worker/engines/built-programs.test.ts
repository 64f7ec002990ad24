import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, it, onTestFinished } from "vitest";
import { copyProgram, writeCommand } from "../../../worker/engines/built-programs.ts";
import { randomRunName, runPaths } from "../../../worker/run-directory/run-paths.ts";

function newRun() {
  const paths = runPaths(randomRunName(), "infra");
  mkdirSync(paths.data, { recursive: true });
  onTestFinished(() => rmSync(paths.root, { recursive: true, force: true }));
  return paths;
}

it("copies the supervisor and the relay whole, and a call keeps its arguments and its odd variables", async () => {
  const paths = newRun();
  const [relay, socket] = [join(paths.tools, "tofu"), join(paths.data, "socket")];
  const supervisor = copyProgram(paths, "worker/drivers/terragrunt/supervisor/main.js");
  writeCommand(paths, relay, copyProgram(paths, "worker/drivers/terragrunt/supervisor/relay.js"), socket);
  // The relay stands where Terragrunt would, and Node.js where the binary would.
  const orders = {
    terragrunt: relay,
    args: ["--print", "process.env['TF_VAR_a-b'] + process.argv[1]", "x y"],
    binary: process.execPath,
    unit: join(paths.tree, "app"),
    data: paths.data,
    socket,
    report: join(paths.data, "report.json"),
    dependencyOutputs: null,
    task: { command: "none" },
  };
  const file = join(paths.data, "orders.json");
  writeFileSync(file, JSON.stringify(orders));
  const { stdout } = await execa(process.execPath, [supervisor, file], { cwd: "/", env: { "TF_VAR_a-b": "kept " } });
  expect(stdout).toBe("| kept x y");
});

it("refuses to copy a program that imports a package", () => {
  expect(() => copyProgram(newRun(), "worker/engines/watchdog/orders.js")).toThrow("imports zod");
});
