// Applies the configuration in argv[3] on the small disk at argv[2], and prints what Planlock finds afterwards.
import { spawnSync } from "node:child_process";
import { mkdirSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findUnsaved, setRoomAside } from "../../../../dist/worker/drivers/state/errored-state.js";
import { outputFiles } from "../../../../dist/worker/drivers/commands/transcript.js";

const [disk, configuration, binary, reserve] = process.argv.slice(2);
const paths = { tree: join(disk, "tree"), output: join(disk, "output") };
for (const directory of Object.values(paths)) mkdirSync(directory);
writeFileSync(join(paths.tree, "main.tf"), configuration);
for (const args of [["init"], ["plan", "-out=plan"]]) spawnSync(binary, args, { cwd: paths.tree });

const problem = reserve === "reserve" ? await setRoomAside(paths, 1000) : undefined;
const stdout = openSync(outputFiles(paths, "apply").stdoutFile, "a");
if (problem === undefined)
  spawnSync(binary, ["apply", "-json", "plan"], { cwd: paths.tree, stdio: ["ignore", stdout] });
const { state, report } = await findUnsaved(paths, ".");
console.log(JSON.stringify({ problem, report, state: state?.toString() }));
