import { randomBytes } from "node:crypto";
import { constants, copyFile, lstat, mkdir, readlink, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { dataDirectory } from "../../src/config/environment.ts";
import type { Checked } from "../../src/core/problem.ts";
import type { Settings } from "../../src/core/stack.ts";
import type { Keyring } from "../../src/protocol/keyring.ts";
import { type Plan, RootModule } from "../drivers/root-module.ts";
import type { Host } from "../engines/environment.ts";
import { unlessMissing } from "../faults.ts";
import { Packages } from "../packages/packages.ts";
import { workingPath } from "../packages/root.ts";
import { RunLog } from "../run-log.ts";
import { NO_SANDBOX } from "../sandbox/sandbox.ts";
import { Redactor } from "../secrets/redactor.ts";
import { RunDirectory } from "../workspace/run-directory.ts";

export interface DryRun {
  host: Host;
  root: string;
  /** From `root`. */
  files: Iterable<string>;
  stack: { path: string; settings: Settings };
  onErrorDetails: (details: string) => void;
}

/** Links stay links, as in a checkout. They are made last, so that nothing is written through one. */
async function copyTree(root: string, files: Iterable<string>, tree: string, signal: AbortSignal): Promise<void> {
  const links: string[] = [];
  for (const file of files) {
    if (signal.aborted) return;
    const found = await unlessMissing(lstat(join(root, file)));
    if (found === undefined) continue;
    await mkdir(dirname(join(tree, file)), { recursive: true });
    if (found.isFile()) await copyFile(join(root, file), join(tree, file), constants.COPYFILE_FICLONE);
    if (found.isSymbolicLink()) links.push(file);
  }
  for (const link of links) await symlink(await readlink(join(root, link)), join(tree, link));
}

/** Plans one stack on a copy of a working tree, and keeps nothing. */
export async function dryRun(
  { host, root, files, stack, onErrorDetails }: DryRun,
  signal: AbortSignal,
): Promise<Checked<Plan>> {
  const keys: Keyring = [randomBytes(32)];
  const directory = await RunDirectory.create(keys);
  try {
    const { paths } = directory;
    await copyTree(root, files, paths.tree, signal);
    const log = new RunLog();
    const packaged = await new Packages(dataDirectory(host.environment), "any").add(stack, paths.tree, log, signal);
    if (!packaged.ok) return packaged;
    const enclosure = await directory.enclose(NO_SANDBOX, log);
    if (!enclosure.ok) return enclosure;
    const place = { host, paths, enclosure: enclosure.value, stackPath: workingPath(stack), settings: stack.settings };
    const driver = await RootModule.open(
      { ...place, secrets: {}, redactor: new Redactor(), log, onErrorDetails },
      signal,
    );
    if (!driver.ok) return driver;
    const problems = await driver.value.preparePlan(signal);
    return problems.length > 0 ? { ok: false, problems } : await driver.value.plan({ destroy: false, keys }, signal);
  } finally {
    await directory.remove();
  }
}
