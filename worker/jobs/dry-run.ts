import { randomBytes } from "node:crypto";
import { constants, copyFile, lstat, mkdir, readlink, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { dataDirectory } from "../../src/config/environment.ts";
import type { Settings } from "../../src/core/stack.ts";
import type { Keyring } from "../../src/protocol/keyring.ts";
import type { Attempt, Driver, Fetching, Plan } from "../drivers/driver.ts";
import { driverFor, type StackKind } from "../drivers/open.ts";
import type { LiveOutputs } from "../drivers/outputs.ts";
import type { Host } from "../engines/environment.ts";
import { MAX_COMMITTED_ENGINE_BYTES } from "../engines/find-engine.ts";
import { Supplies } from "../engines/supplies.ts";
import { unlessMissing } from "../faults.ts";
import { Packages } from "../packages/packages.ts";
import { workingPath } from "../packages/root.ts";
import { RunLog } from "../run-log.ts";
import { NO_SANDBOX } from "../sandbox/sandbox.ts";
import { Redactor } from "../secrets/redactor.ts";
import { RunDirectory } from "../workspace/run-directory.ts";
import { readPlainFile } from "../workspace/untrusted.ts";

export interface DryRun {
  host: Host;
  root: string;
  /** From `root`. */
  files: Iterable<string>;
  stack: { path: string; settings: Settings } & Partial<StackKind>;
  /** The JSON of each variable in `inputs`, as a plan or a reading of the upstream gave it. */
  given?: Readonly<Record<string, string>>;
  onErrorDetails: (details: string) => void;
  /** Told of downloads, and of an engine that takes control. */
  onNotice?: (line: string) => void;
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

export const fetching: Fetching = (step) => step({});

export async function onCopy<T>(
  { host, root, files, stack, given = {}, onErrorDetails, onNotice = () => {} }: DryRun,
  signal: AbortSignal,
  work: (driver: Driver, keys: Keyring) => Promise<Attempt<T>>,
): Promise<Attempt<T>> {
  const keys: Keyring = [randomBytes(32)];
  const directory = await RunDirectory.create(keys);
  try {
    const { paths } = directory;
    await copyTree(root, files, paths.tree, signal);
    const log = new RunLog();
    const packaged = await new Packages(dataDirectory(host.environment), "any").add(stack, paths.tree, log, signal);
    if (!packaged.ok) return packaged;
    const kinded = { kind: "module" as const, generatedBy: null, ...stack };
    const readTrusted = (path: string): Promise<Buffer | undefined> =>
      readPlainFile(join(paths.tree, path), MAX_COMMITTED_ENGINE_BYTES);
    const supplies = new Supplies(host, dataDirectory(host.environment));
    const tools = await supplies.equip({ stack: kinded, paths, readTrusted, say: onNotice, signal });
    if (!tools.ok) return tools;
    const enclosure = await directory.enclose(NO_SANDBOX, log);
    if (!enclosure.ok) return enclosure;
    const place = { host, paths, enclosure: enclosure.value, stackPath: workingPath(stack), settings: stack.settings };
    const site = { ...place, tools: tools.value, given, secrets: {}, redactor: new Redactor(), log, onErrorDetails };
    const driver = await driverFor(kinded, site, signal);
    return driver.ok ? await work(driver.value, keys) : driver;
  } finally {
    await directory.remove();
  }
}

/** Plans one stack on a copy of a working tree, and keeps nothing. */
export function dryRun(run: DryRun, signal: AbortSignal): Promise<Attempt<Plan>> {
  return onCopy(run, signal, (driver, keys) => driver.plan({ destroy: false, keys, fetching }, signal));
}

/** Reads one stack's live outputs in the same way. */
export function dryRead(run: DryRun, signal: AbortSignal): Promise<Attempt<LiveOutputs>> {
  return onCopy(run, signal, (driver) => driver.read(fetching, signal));
}
