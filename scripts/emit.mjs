import { execFileSync } from "node:child_process";
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { ROOT, SetUpError } from "./checkout.mjs";

const DIST = join(ROOT, "dist");
const STAGING = join(ROOT, ".staging");
/** Browser scripts have other globals, and the tests' stand-in for GitHub is not published, so each has a project. */
const PROJECTS = [".", "src/server/console/browser", "src/demo/serve/browser", "test/support/github"];
const COPIED = ["src/server/console/styles", "src/demo/serve/styles"];

const present = (folder) => existsSync(join(ROOT, folder));

function filesUnder(directory) {
  return readdirSync(directory, { recursive: true }).filter((name) =>
    statSync(join(directory, name), { throwIfNoEntry: false })?.isFile(),
  );
}

function compile(project, directory, checkTypes) {
  const compiler = join(ROOT, "node_modules", "typescript", "bin", "tsc");
  const args = [compiler, "--project", project, "--outDir", directory, ...(checkTypes ? [] : ["--noCheck"])];
  try {
    execFileSync(process.execPath, args, { cwd: ROOT, stdio: ["ignore", 2, 2] });
  } catch {
    if (checkTypes || readdirSync(directory).length === 0) throw new SetUpError("The build failed.");
  }
}

/**
 * Brings dist/ up to date while other processes may be running from it: each changed file is renamed into place,
 * and a file is removed only when its source has gone.
 */
export function emit({ checkTypes }) {
  // A rename works only within one file system, and node_modules is often a mount of its own.
  mkdirSync(STAGING, { recursive: true });
  const staging = mkdtempSync(join(STAGING, "dist-"));
  try {
    for (const project of PROJECTS.filter(present)) compile(project, staging, checkTypes);
    for (const folder of COPIED.filter(present)) cpSync(join(ROOT, folder), join(staging, folder), { recursive: true });
    for (const name of filesUnder(staging)) {
      const [fresh, target] = [join(staging, name), join(DIST, name)];
      const content = readFileSync(fresh);
      if (existsSync(target) && content.equals(readFileSync(target))) continue;
      if (content.toString("utf8", 0, 2) === "#!") chmodSync(fresh, 0o755);
      mkdirSync(dirname(target), { recursive: true });
      renameSync(fresh, target);
    }
    for (const name of filesUnder(DIST)) {
      const source = join(ROOT, name.replace(/\.(js|d\.ts)$/, ".ts"));
      if (!existsSync(source)) rmSync(join(DIST, name), { force: true });
    }
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}
