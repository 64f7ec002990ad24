import { type Checked, type Problem, refusal } from "../../domain/text/problem.ts";
import { code, plural, shorten } from "../../domain/text/text.ts";
import { type Git, gitFault } from "./git.ts";

export const MAX_FILES = 200_000;
const MAX_LISTING_BYTES = 64 * 1024 * 1024;
const MAX_CONFLICTS = 20;

export interface Entry {
  kind: "file" | "executable" | "symlink" | "submodule";
  /** Equal hashes mean equal content. */
  hash: string;
  size: number;
}

export function isPlainFile(entry: Entry | undefined): boolean {
  return entry?.kind === "file" || entry?.kind === "executable";
}

const KINDS: Readonly<Record<string, Entry["kind"]>> = {
  "100755": "executable",
  "120000": "symlink",
  "160000": "submodule",
};

export const TOO_MANY_FILES: Problem = {
  summary: `The repository has more than ${plural(MAX_FILES, "file")}.`,
  remedy: "Remove generated and vendored files, or keep the stacks in a repository of their own.",
};

/** Every file of a tree or commit, by its path from the root. */
export async function listTree(git: Git, tree: string): Promise<Checked<Map<string, Entry>>> {
  const args = ["ls-tree", "-r", "-z", "--long", "--full-tree", tree];
  const result = await git.attempt(args, { maxBytes: MAX_LISTING_BYTES });
  if (result.overflowed) return { ok: false, problems: [TOO_MANY_FILES] };
  if (result.exitCode !== 0) throw gitFault(args, result);
  const records = result.stdout.toString().split("\0").slice(0, -1);
  if (records.length > MAX_FILES) return { ok: false, problems: [TOO_MANY_FILES] };

  const entries = new Map<string, Entry>();
  for (const record of records) {
    // MODE TYPE HASH, the size with spaces before it, a tab, and the path.
    const tab = record.indexOf("\t");
    const hashAt = record.indexOf(" ", 7) + 1;
    const sizeAt = record.indexOf(" ", hashAt);
    const [mode, hash, size] = [record.slice(0, 6), record.slice(hashAt, sizeAt), record.slice(sizeAt, tab)];
    const path = record.slice(tab + 1);
    if (entries.has(path) || /(^|\/)(\.{0,2}|\.git)(\/|$)/i.test(path)) {
      const summary = `The path ${code(shorten(path, 200))} cannot be checked out.`;
      return refusal(summary, "Rename or remove it.");
    }
    entries.set(path, { kind: KINDS[mode] ?? "file", hash, size: Number(size) || 0 });
  }
  return { ok: true, value: entries };
}

/** The contents of the given blobs, in their order. The caller bounds their total size. */
export async function readBlobs(git: Git, hashes: readonly string[]): Promise<Buffer[]> {
  if (hashes.length === 0) return [];
  const output = await git.bytes(["cat-file", "--batch", "--buffer"], { input: `${hashes.join("\n")}\n` });
  let offset = 0;
  return hashes.map((hash) => {
    const start = output.indexOf("\n", offset) + 1;
    const [, type, size] = output.toString("utf8", offset, start - 1).split(" ");
    if (type !== "blob") throw new Error(`The blob ${hash} is missing.`);
    offset = start + Number(size) + 1;
    return output.subarray(start, offset - 1);
  });
}

/** The tree that merging `head` onto `base` gives. */
export async function mergeTree(git: Git, base: string, head: string): Promise<Checked<string>> {
  const args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", base, head];
  const result = await git.attempt(args);
  const [tree = "", ...names] = result.stdout.toString().split("\0");
  if (result.exitCode === 0) return { ok: true, value: tree };
  if (result.exitCode === 1 && tree !== "") {
    return { ok: false, problems: await conflicts(git, tree, names.filter(Boolean)) };
  }
  if ((await git.attempt(["merge-base", base, head])).exitCode !== 1) throw gitFault(args, result);
  const summary = "This branch shares no history with its base.";
  return refusal(summary, "Rebase it onto the base. In a shallow clone, fetch more.");
}

/**
 * A commit of `tree` that merges `head` into `base`. It is dated by its later parent, so every worker makes the same
 * one. Its new objects are put in a pack as well, since a checkout gets only packs.
 */
export async function commitMerge(git: Git, tree: string, base: string, head: string): Promise<string> {
  const times = await git.text(["log", "--no-walk", "--format=%ct", base, head, "--"]);
  const date = `@${Math.max(0, ...times.split("\n").map((time) => Number(time) || 0))} +0000`;
  const identity = ["AUTHOR", "COMMITTER"].flatMap((role): [string, string][] => [
    [`GIT_${role}_NAME`, "Planlock"],
    [`GIT_${role}_EMAIL`, "planlock@localhost"],
    [`GIT_${role}_DATE`, date],
  ]);
  const args = ["commit-tree", "-p", base, "-p", head, "-m", `Merge ${head} into ${base}`, tree];
  const commit = await git.text(args, { env: Object.fromEntries(identity) });
  await git.text(["pack-objects", "--quiet", "--revs", "objects/pack/pack"], {
    input: `${commit}\n^${base}\n^${head}\n`,
  });
  return commit;
}

async function conflicts(git: Git, tree: string, files: readonly string[]): Promise<Problem[]> {
  const remedy = "Merge the base branch into this one, or rebase onto it, resolve the conflict and push.";
  const problems: Problem[] = [];
  for (const file of files.slice(0, MAX_CONFLICTS)) {
    const { stdout } = await git.attempt(["cat-file", "blob", `${tree}:${file}`], { maxBytes: 4 * 1024 * 1024 });
    const lines = stdout.toString().split("\n");
    const line = lines.findIndex((text) => text.startsWith("<<<<<<< ")) + 1;
    const summary = `${code(file)} conflicts with the base branch.`;
    problems.push({ summary, remedy, file, ...(line > 0 && { line }) });
  }
  if (files.length === 0) problems.push({ summary: "This branch conflicts with the base branch.", remedy });
  if (files.length > MAX_CONFLICTS) {
    problems.push({ summary: `There are conflicts in ${plural(files.length - MAX_CONFLICTS, "more file")}.`, remedy });
  }
  return problems;
}
