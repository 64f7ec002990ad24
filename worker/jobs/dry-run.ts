import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { dataDirectory } from "../../src/config/environment/environment.ts";
import type { Links } from "../../src/domain/stacks/links.ts";
import type { Problem } from "../../src/domain/text/problem.ts";
import type { Settings } from "../../src/domain/stacks/stack.ts";
import type { Keyring } from "../../src/config/environment/keyring.ts";
import type { Tree } from "../../src/discovery/git/tree.ts";
import type { Attempt, Driver, Fetching, Plan } from "../drivers/driver.ts";
import { driverFor, type StackKind } from "../drivers/open.ts";
import type { LiveOutputs } from "../drivers/state/outputs.ts";
import { outputsOrWorkspaces } from "../drivers/state/workspace-list.ts";
import type { Host } from "../engines/environment.ts";
import { MAX_COMMITTED_ENGINE_BYTES } from "../engines/find-engine.ts";
import { ToolsetBuilder } from "../engines/toolset-builder.ts";
import { Packages } from "../packages/packages.ts";
import { workingPath } from "../packages/root.ts";
import { RunLog } from "../run-log.ts";
import { Redactor } from "../secrets/redactor.ts";
import { isNeeded } from "../../src/discovery/git/git-needs.ts";
import { copyFiles, copyGitDirectories, repositoryNameOf } from "../checkout/git-working-copy.ts";
import { RunDirectory } from "../run-directory/run-directory.ts";
import { readPlainFile } from "../run-directory/untrusted.ts";
import { NO_SANDBOX } from "../sandbox/none.ts";

export interface DryRun {
  host: Host;
  root: string;
  /** From `root`. */
  files: Iterable<string>;
  tree?: Pick<Tree, "submodules" | "absent">;
  stack: { path: string; settings: Settings; needs?: string[] | undefined; links?: Links } & Partial<StackKind>;
  /** The JSON of each variable in `inputs`, as a plan or a reading of the upstream gave it. */
  given?: Readonly<Record<string, string>>;
  onErrorDetails: (details: string) => void;
  /** Told of downloads, and of an engine that takes control. */
  onNotice?: (line: string) => void;
}

export const fetching: Fetching = (step) => step({});

async function onOneCopy<T>(
  { host, root, files, tree = {}, stack, given = {}, onErrorDetails, onNotice = () => {} }: DryRun,
  signal: AbortSignal,
  work: (driver: Driver, keys: Keyring) => Promise<Attempt<T>>,
): Promise<Attempt<T>> {
  const { submodules = [], absent = new Map<string, Problem>() } = tree;
  const problems = [...absent].filter(([path]) => isNeeded(stack.needs, path)).map(([, problem]) => problem);
  if (problems.length > 0) return { ok: false, problems };
  const keys: Keyring = [randomBytes(32)];
  const directory = await RunDirectory.create(keys, await repositoryNameOf(root));
  try {
    const { paths } = directory;
    // A pointer is left out, so that nothing can take it for the content.
    await copyFiles(root, [...submodules, ...[...files].filter((file) => !absent.has(file))], paths.tree, signal);
    await copyGitDirectories(root, submodules, paths.tree);
    const log = new RunLog();
    const packaged = await new Packages(dataDirectory(host.environment), "any").add(stack, paths.tree, log, signal);
    if (!packaged.ok) return packaged;
    const kinded = { kind: "module" as const, generatedBy: null, ...stack };
    const readTrusted = (path: string): Promise<Buffer | undefined> =>
      readPlainFile(join(paths.tree, path), MAX_COMMITTED_ENGINE_BYTES);
    const supplies = new ToolsetBuilder(host, dataDirectory(host.environment));
    const tools = await supplies.build({ stack: kinded, paths, readTrusted, say: onNotice, signal });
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

/** As on a worker, a state or a module that turns out to need another binary has the work done again with it. */
export async function onCopy<T>(
  run: DryRun,
  signal: AbortSignal,
  work: (driver: Driver, keys: Keyring) => Promise<Attempt<T>>,
): Promise<Attempt<T>> {
  const done = await onOneCopy(run, signal, work);
  if (done.ok || done.replanWith === undefined) return done;
  return onCopy({ ...run, stack: { ...run.stack, settings: done.replanWith } }, signal, work);
}

/** Plans one stack on a copy of a working tree, and keeps nothing. */
export function dryRun(run: DryRun, signal: AbortSignal): Promise<Attempt<Plan>> {
  return onCopy(run, signal, (driver, keys) => driver.plan({ destroy: false, keys, fetching }, signal));
}

/** Reads one stack's live outputs in the same way. */
export function dryRead(run: DryRun, signal: AbortSignal): Promise<Attempt<LiveOutputs>> {
  const { links = {} } = run.stack;
  const work = (driver: Driver): Promise<Attempt<LiveOutputs>> => outputsOrWorkspaces(links, driver, fetching, signal);
  return onCopy(run, signal, work);
}
