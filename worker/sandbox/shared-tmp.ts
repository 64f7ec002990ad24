import { lstatSync, type Stats } from "node:fs";
import { cp, lstat, readdir, rename } from "node:fs/promises";
import { join, relative } from "node:path";
import type { Problem } from "../../src/domain/text/problem.ts";
import { unlessMissing } from "../faults.ts";
import type { NamedPaths } from "../run-directory/named-paths.ts";
import { isWithin, RUN_NAME, type RunPaths, RUNS_ROOT } from "../run-directory/run-paths.ts";
import { realOrNothing } from "../run-directory/untrusted.ts";

/* Under `user` and `none` a run has the machine's own /tmp, and can write elsewhere on it too. */

export const OWN_FILES_REMEDY = "Have the plan write it under `path.module` or `TMPDIR`, then comment `/plan`.";

export const TMP_OCCUPIED: Problem = {
  summary: "The plan wrote a file in `/tmp`, and on this worker another run or user has that name.",
  remedy: `Nothing was applied. ${OWN_FILES_REMEDY}`,
};

/** A bundle never carries a state file, and the kernel's files always look new. */
const NEVER_WRITTEN = /\.tfstate(\.backup)?$|^\/(proc|sys|dev(?!\/shm\/))(\/|$)/;

interface Written {
  /** With no link in it. */
  path: string;
  /** From /tmp, if it lies there. */
  inTmp: string | undefined;
  found: Stats;
}

/** Of the named files and directories outside every run directory, those of `uid` that changed after `since`. */
export function writtenAmong(named: Iterable<string>, uid: number | undefined, since: number): Written[] {
  const tmp = realOrNothing(RUNS_ROOT) ?? RUNS_ROOT;
  return [...new Set([...named].flatMap((path) => realOrNothing(path) ?? []))].flatMap((path) => {
    const found = lstatSync(path, { throwIfNoEntry: false });
    if (found === undefined || found.uid !== uid || found.ctimeMs < since || NEVER_WRITTEN.test(path)) return [];
    const inTmp = isWithin(tmp, path) ? relative(tmp, path) : undefined;
    if (inTmp === "" || RUN_NAME.test(inTmp?.split("/")[0] ?? "")) return [];
    return found.isFile() || found.isDirectory() ? [{ path, inTmp, found }] : [];
  });
}

/**
 * With no sandbox, a file counts as the plan's if the plan names it and it changed meanwhile. Those in /tmp are copied
 * for the bundle. Returns those elsewhere, but only if a data source names them: any other value may just name a log of
 * this machine.
 */
export async function collectNamed(paths: RunPaths, named: NamedPaths, since: number): Promise<string[]> {
  const uid = process.getuid?.();
  const written = writtenAmong(named.anywhere(), uid, since);
  const isSure = ({ inTmp, found }: Written): boolean =>
    inTmp !== undefined && (found.isFile() || found.birthtimeMs >= since);
  const vouched = written.every(isSure) ? [] : writtenAmong(named.byDataSources(), uid, since);
  const isCopied = async (path: string): Promise<boolean> => {
    const found = await lstat(path);
    return found.isDirectory() || (found.isFile() && found.ctimeMs >= since && !NEVER_WRITTEN.test(path));
  };
  for (const { path, inTmp } of [...written.filter(isSure), ...vouched]) {
    if (inTmp !== undefined) await cp(path, join(paths.slashTmp, inTmp), { recursive: true, filter: isCopied });
  }
  return vouched.flatMap(({ path, inTmp, found }) => (inTmp === undefined && found.isFile() ? [path] : []));
}

/**
 * Moves a bundle's files to /tmp. False if one's name is taken. What `replaceable` owns is replaced, as running the
 * plan here would have, and only its directories are entered.
 */
export async function placeInTmp(from: string, to: string, replaceable?: number): Promise<boolean> {
  for (const entry of await readdir(from, { withFileTypes: true })) {
    const [source, target] = [join(from, entry.name), join(to, entry.name)];
    const present = await unlessMissing(lstat(target));
    if (present !== undefined && (present.uid !== replaceable || present.isDirectory() !== entry.isDirectory())) {
      return false;
    }
    if (!present?.isDirectory()) await rename(source, target);
    else if (!(await placeInTmp(source, target, replaceable))) return false;
  }
  return true;
}
