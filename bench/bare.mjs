import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { cpuSince, cpuTimes } from "./usage.mjs";

const run = promisify(execFile);
const AT_A_TIME = 2;

/**
 * The baseline: `init`, `plan -out` and `show -json` in each directory of `files`, two at a time. Writing the files
 * and checking that the plans add `adds` resources in all are not timed.
 */
export async function planBare(installation, files, { adds, initArgs = [] }) {
  const root = await mkdtemp(join(installation.directory, "bare-"));
  for (const [path, text] of Object.entries(files)) {
    await mkdir(join(root, dirname(path)), { recursive: true });
    await writeFile(join(root, path), text);
  }
  const waiting = [...new Set(Object.keys(files).map((path) => join(root, dirname(path))))];
  const env = { PATH: process.env.PATH, HOME: root, CHECKPOINT_DISABLE: "1" };
  const shown = [];
  const [before, startedAt] = [cpuTimes(), performance.now()];
  await Promise.all(
    Array.from({ length: AT_A_TIME }, async () => {
      for (let cwd = waiting.shift(); cwd !== undefined; cwd = waiting.shift()) {
        const tofu = (...args) => run("tofu", args, { cwd, env, maxBuffer: Infinity });
        await tofu("init", "-input=false", ...initArgs);
        await tofu("plan", "-input=false", "-lock=false", "-out=tfplan");
        shown.push((await tofu("show", "-json", "tfplan")).stdout);
      }
    }),
  );
  const sample = { ms: performance.now() - startedAt, cpu: cpuSince(before) };
  const changes = shown.flatMap((json) => JSON.parse(json).resource_changes);
  assert.equal(changes.filter(({ change }) => change.actions.join() === "create").length, adds);
  await rm(root, { recursive: true });
  return sample;
}
