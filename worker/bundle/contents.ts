import { lstat, readdir } from "node:fs/promises";
import { relative } from "node:path";
import type { Checked, Problem } from "../../src/domain/text/problem.ts";
import { SMALLER_BUNDLE_REMEDY } from "../../src/protocol/artifacts/run-artifacts.ts";
import { errorCode, unlessMissing } from "../faults.ts";
import type { RunPaths } from "../run-directory/run-paths.ts";
import {
  type Entry,
  isUnchanged,
  type Snapshot,
  type SnapshotOptions,
  takeSnapshot,
  TooManyEntries,
} from "./snapshot.ts";

export const MAX_UNPACKED_BYTES = 4096 * 1024 * 1024;
const MAX_NEW_ENTRIES = 200_000;

export interface Contents {
  changed: [path: string, entry: Entry][];
  /** Deleted or changed. */
  removed: string[];
  /** All that there is now. */
  after: Snapshot;
}

// No message names a file: a plan chooses the names, and could put a secret in one.
const SUBJECT = "The plan, its modules and the files that it generated";
const CODE_REMEDY = "Find the data source or script that does this during the plan, and change it.";

const TOO_MANY = {
  summary: `${SUBJECT} number more than ${MAX_NEW_ENTRIES.toLocaleString("en-US")}.`,
  remedy: SMALLER_BUNDLE_REMEDY,
};
const TOO_FAR = {
  summary: "The plan wrote a file two directories above the repository's root, from where it cannot reach the apply.",
  remedy: "Write it inside the repository, or directly beside it.",
};
const UNREADABLE = {
  summary: "The plan left a file or directory that the worker cannot read, or whose path is too long.",
  remedy: CODE_REMEDY,
};

async function layoutProblem(paths: RunPaths, after: Snapshot): Promise<Problem | undefined> {
  const directories = [paths.work, paths.tree, paths.home, paths.temporary, paths.slashTmp];
  const intact =
    after.get("plan")?.kind === "file" &&
    directories.every((directory) => after.get(relative(paths.root, directory))?.kind === "directory") &&
    (after.get("data/modules")?.kind ?? "directory") === "directory" &&
    (await unlessMissing(lstat(paths.data)))?.isDirectory();
  // Only a run with no sandbox can write there.
  const known = new Set(Object.values(paths));
  if ((await readdir(paths.root)).some((name) => !known.has(`${paths.root}/${name}`))) return TOO_FAR;
  if (intact) return undefined;
  const summary =
    "The plan file, the checkout or another of the run's directories was replaced by a link or a special file.";
  return { summary, remedy: CODE_REMEDY };
}

function hasEveryName(snapshot: Snapshot, { changed }: Contents): boolean {
  const names = new Map<string, number>();
  for (const { inode } of snapshot.values()) names.set(inode, (names.get(inode) ?? 0) + 1);
  return changed.every(([, entry]) => entry.kind === "directory" || entry.names === names.get(entry.inode));
}

/**
 * The worker can read more than a run can, and must not be made to fetch a file for it. A file all of whose names lie
 * in the run's own directories is the run's, such as one that Terragrunt links from its content store in `HOME`.
 */
async function ownershipProblem(paths: RunPaths, after: Snapshot, contents: Contents): Promise<Problem | undefined> {
  const owners = [process.getuid?.(), after.get("work")?.owner];
  if (contents.changed.some(([, { owner }]) => !owners.includes(owner))) {
    return { summary: "The plan left a file that belongs to another user.", remedy: CODE_REMEDY };
  }
  if (hasEveryName(after, contents)) return undefined;
  const maxEntries = after.size + 5 * MAX_NEW_ENTRIES;
  if (hasEveryName(await takeSnapshot(paths, { maxEntries, everything: true }), contents)) return undefined;
  const summary = "The plan left a hard link to a file outside the run's directories.";
  return { summary, remedy: "Have the script or tool that made the link copy the file." };
}

function contentsProblem({ changed }: Contents): Problem | undefined {
  if (changed.reduce((sum, [, entry]) => sum + entry.bytes, 0) > MAX_UNPACKED_BYTES) {
    const summary = `${SUBJECT} exceed ${MAX_UNPACKED_BYTES / 2 ** 20} MiB before compression.`;
    return { summary, remedy: SMALLER_BUNDLE_REMEDY };
  }
  // `tar` would unpack such a file under another name.
  if (changed.some(([path]) => path.includes("\n"))) {
    const summary = "A module or a file that the plan generated has a line break in its name.";
    return { summary, remedy: "Rename it. `trimspace()` removes a stray one." };
  }
  // `tar` takes this for a way out of the directory, as it is on Windows.
  if (changed.some(([path]) => path.split(/[\\/]/).includes(".."))) {
    const summary = "A module or a file that the plan generated has `..` beside a backslash in its name.";
    return { summary, remedy: "Write its path with forward slashes." };
  }
  return undefined;
}

async function unlessUnlistable<T>(list: () => Promise<Checked<T>>): Promise<Checked<T>> {
  try {
    return await list();
  } catch (error) {
    if (error instanceof TooManyEntries) return { ok: false, problems: [TOO_MANY] };
    if (["EACCES", "ENAMETOOLONG"].includes(errorCode(error) ?? "")) return { ok: false, problems: [UNREADABLE] };
    throw error;
  }
}

/** A snapshot of what a run's programs have had their hands on since `before`. */
export function laterSnapshot(
  paths: RunPaths,
  before: Snapshot,
  options: SnapshotOptions = {},
): Promise<Checked<Snapshot>> {
  const maxEntries = before.size + MAX_NEW_ENTRIES;
  return unlessUnlistable(async () => ({ ok: true, value: await takeSnapshot(paths, { ...options, maxEntries }) }));
}

/** What differs from `before`, with the `named` places, unless the plan left something that a bundle must not carry. */
export async function bundleContents(paths: RunPaths, before: Snapshot, named: string[]): Promise<Checked<Contents>> {
  const taken = await laterSnapshot(paths, before, { named });
  if (!taken.ok) return taken;
  const after = taken.value;
  const contents = {
    after,
    changed: [...after].filter(([path, entry]) => !isUnchanged(entry, before.get(path))),
    removed: [...before].filter(([path, entry]) => !isUnchanged(entry, after.get(path))).map(([path]) => path),
  };
  return unlessUnlistable(async () => {
    const problem =
      (await layoutProblem(paths, after)) ??
      (await ownershipProblem(paths, after, contents)) ??
      contentsProblem(contents);
    return problem === undefined ? { ok: true, value: contents } : { ok: false, problems: [problem] };
  });
}
