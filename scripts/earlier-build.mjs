import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT } from "./checkout.mjs";

/** Builds an earlier commit with its own packages, and calls `use` with the path of its command line. */
export async function withEarlierBuild(commit, use) {
  const directory = mkdtempSync(join(tmpdir(), "planlock-upgrade-"));
  const run = (file, args, cwd) => execFileSync(file, args, { cwd, stdio: ["ignore", 2, 2] });
  try {
    const archive = join(directory, "source.tar");
    run("git", ["archive", "--output", archive, "--end-of-options", commit], ROOT);
    run("tar", ["-xf", archive], directory);
    run(process.execPath, ["scripts/run.mjs", "prepare"], directory);
    await use(join(directory, "dist/src/cli/main.js"));
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}
