import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { ROOT, SetUpError } from "./checkout.mjs";

/** The last release that kept its records in Redis. */
export const EARLIER_RELEASE = "31cd1a0";
/** It needs `PLANLOCK_TEST_EARLIER_CLI`. */
export const UPGRADE_TEST = "test/scenarios/upgrade/upgrade.test.ts";

async function run(file, args, cwd) {
  const [status] = await once(spawn(file, args, { cwd, stdio: ["ignore", 2, 2] }), "exit");
  if (status !== 0) throw new SetUpError(`The earlier commit could not be built: \`${file} ${args[0]}\` failed.`);
}

/** Builds a commit with its own packages, once, in the tools' cache. Gives the path of its command line. It needs dist/. */
export async function earlierBuild(commit) {
  const found = spawnSync("git", ["rev-parse", "--verify", "--end-of-options", `${commit}^{commit}`], { cwd: ROOT });
  if (found.status !== 0)
    throw new SetUpError(`This clone has no commit ${commit}. If it is shallow, run \`git fetch --unshallow\`.`);
  const sha = String(found.stdout).trim();
  const { fillEntry } = await import(new URL("../dist/src/toolchain/cache-entry.js", import.meta.url).href);
  const { default: envPaths } = await import("env-paths");
  const directory = join(envPaths("planlock", { suffix: "" }).cache, "tools", `planlock-${sha}`);
  return fillEntry(directory, existsSync, async () => {
    console.error(`Building ${commit}...`);
    mkdirSync(directory);
    const archive = join(directory, "source.tar");
    await run("git", ["archive", "--output", archive, sha], ROOT);
    await run("tar", ["-xf", archive], directory);
    await run(process.execPath, ["scripts/run.mjs", "prepare"], directory);
    return join(directory, "dist/src/cli/main.js");
  });
}
