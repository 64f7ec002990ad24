import { chmod, copyFile, link, mkdir, readdir, readFile, realpath } from "node:fs/promises";
import { join } from "node:path";
import { which } from "../../../src/toolchain/search-path.ts";
import { CAPABILITIES } from "../../../worker/sandbox/user.ts";
import { type Bench, BINARIES } from "./bench.ts";

export const SANDBOXES = ["bubblewrap", "user"] as const;

/** Leaves a root worker only what compose.yaml grants it. */
export const AS_IN_A_CONTAINER = [
  "setpriv",
  "--no-new-privs",
  `--bounding-set=-all,+${Object.keys(CAPABILITIES).join(",+").toLowerCase()}`,
];

/** Opens `root` to every user, and gives a PATH with the binaries there. The tests' own may lie in a private home. */
export async function publicPath(root: string): Promise<string> {
  const path = process.env.PATH!;
  const bin = join(root, "bin");
  await chmod(root, 0o755);
  await mkdir(bin);
  for (const name of [...BINARIES, "terragrunt", "conftest"]) {
    const file = await realpath(which(name, path)!);
    await link(file, join(bin, name)).catch(() => copyFile(file, join(bin, name)));
  }
  return `${bin}:${path}`;
}

/** Where a plan was made, and so where it is applied. */
export async function directoryOf(bench: Bench, planId: string): Promise<string> {
  return /\/tmp\/planlock-\w{12}/.exec(String(await bench.artifacts.readLog(planId)))![0];
}

/** The live processes that have `text` in their arguments or environment, by the machine's own process ids. */
export async function processesWith(part: "cmdline" | "environ", text: string): Promise<string[]> {
  const pids = (await readdir("/proc")).filter((name) => /^\d+$/.test(name));
  const contents = await Promise.all(pids.map((pid) => readFile(`/proc/${pid}/${part}`, "utf8").catch(() => "")));
  return pids.filter((_, index) => contents[index]!.includes(text));
}
