import { lstat } from "node:fs/promises";
import { basename } from "node:path";
import { SMALLER_BUNDLE_REMEDY } from "../../src/bundles/artifacts.ts";
import type { Checked, Problem } from "../../src/core/problem.ts";
import { errorCode, unlessMissing } from "../faults.ts";
import type { RunPaths } from "./run-paths.ts";
import { type Entry, isUnchanged, type Snapshot, takeSnapshot, TooManyEntries } from "./snapshot.ts";

export const MAX_UNPACKED_BYTES = 4096 * 1024 * 1024;
const MAX_NEW_ENTRIES = 200_000;

export interface Contents {
  changed: [path: string, entry: Entry][];
  /** Deleted or changed. */
  removed: string[];
}

// No message names a file: a plan chooses the names, and could put a secret in one.
const SUBJECT = "The plan, its modules and the files that it generated";
const CODE_REMEDY = "Find the data source or script that does this during the plan, and change it.";

const TOO_MANY = {
  summary: `${SUBJECT} number more than ${MAX_NEW_ENTRIES.toLocaleString("en-US")}.`,
  remedy: SMALLER_BUNDLE_REMEDY,
};
const UNREADABLE = {
  summary: "The plan left a file or directory that the worker cannot read, or whose path is too long.",
  remedy: CODE_REMEDY,
};

async function layoutProblem(paths: RunPaths, after: Snapshot): Promise<Problem | undefined> {
  const intact =
    after.get("plan")?.kind === "file" &&
    after.get("tree")?.kind === "directory" &&
    (after.get("data/modules")?.kind ?? "directory") === "directory" &&
    (await unlessMissing(lstat(paths.data)))?.isDirectory();
  if (intact) return undefined;
  const summary = "The plan file, the checkout or the modules directory was replaced by a link or a special file.";
  return { summary, remedy: CODE_REMEDY };
}

/** The worker can read more than a run can, and must not be made to fetch a file for it. */
function ownershipProblem(after: Snapshot, { changed }: Contents): Problem | undefined {
  const owners = [process.getuid?.(), after.get("tree")?.owner];
  if (changed.some(([, { owner }]) => !owners.includes(owner))) {
    return { summary: "The plan left a file that belongs to another user.", remedy: CODE_REMEDY };
  }
  const names = new Map<string, number>();
  for (const { inode } of after.values()) names.set(inode, (names.get(inode) ?? 0) + 1);
  if (changed.every(([, entry]) => entry.kind === "directory" || entry.names === names.get(entry.inode))) {
    return undefined;
  }
  const summary = "The plan left a hard link to a file outside the checkout and its modules.";
  return { summary, remedy: "Have the script or tool that made the link copy the file." };
}

function contentsProblem({ changed, removed }: Contents): Problem | undefined {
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
  // The apply installs what the lock file pins, so a new one would be a way to bring a provider along.
  if (removed.some((path) => basename(path) === ".terraform.lock.hcl")) {
    return {
      summary: "A committed `.terraform.lock.hcl` was changed or deleted during the plan.",
      remedy: CODE_REMEDY,
    };
  }
  return undefined;
}

/** What differs from `before`, unless the plan left something that a bundle must not carry. */
export async function bundleContents(paths: RunPaths, before: Snapshot): Promise<Checked<Contents>> {
  let after: Snapshot;
  try {
    after = await takeSnapshot(paths, before.size + MAX_NEW_ENTRIES);
  } catch (error) {
    if (error instanceof TooManyEntries) return { ok: false, problems: [TOO_MANY] };
    if (["EACCES", "ENAMETOOLONG"].includes(errorCode(error) ?? "")) return { ok: false, problems: [UNREADABLE] };
    throw error;
  }
  const contents = {
    changed: [...after].filter(([path, entry]) => !isUnchanged(entry, before.get(path))),
    removed: [...before].filter(([path, entry]) => !isUnchanged(entry, after.get(path))).map(([path]) => path),
  };
  const problem = (await layoutProblem(paths, after)) ?? ownershipProblem(after, contents) ?? contentsProblem(contents);
  return problem === undefined ? { ok: true, value: contents } : { ok: false, problems: [problem] };
}
