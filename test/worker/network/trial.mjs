// Chooses a sandbox as a worker does, on whatever machine the test has made, and prints the problems or what a run reached.
import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { network } from "../../../dist/src/config/operator/network.js";
import { outputFiles } from "../../../dist/worker/drivers/commands/transcript.js";
import { execute } from "../../../dist/worker/engines/execute.js";
import { networkLimitOf } from "../../../dist/worker/network/limit/services.js";
import { RunDirectory } from "../../../dist/worker/run-directory/run-directory.js";
import { RunLog } from "../../../dist/worker/run-log.js";
import { chooseSandbox } from "../../../dist/worker/sandbox/choose.js";

const { kind, setting, dataDir, script } = JSON.parse(process.argv[2]);
const limit = networkLimitOf({ sandbox: kind, network: network.parse(setting) });
const host = { path: process.env.PATH, binaries: () => [], shared: [], dataDir, secret: [] };
const sandbox = await chooseSandbox(kind, host, limit);
if (sandbox.ok) {
  const directory = await RunDirectory.create([randomBytes(32)]);
  const { paths } = directory;
  const session = await directory.openSandbox(sandbox.value, new RunLog());
  const confinement = await session.value.confine({ writesPlan: false });
  const files = outputFiles(paths, "test");
  const command = { file: "/bin/bash", args: ["-c", script], cwd: paths.tree, environment: {}, confinement };
  await execute({ ...command, ...files, socket: paths.watchdogSocket, graceMs: 0 }, AbortSignal.timeout(60_000));
  console.log(await readFile(files.stdoutFile, "utf8"));
  await directory.remove();
} else console.log(sandbox.problems.map(({ summary, remedy }) => `${summary} ${remedy}`).join("\n"));
