import { hash } from "node:crypto";
import { readlinkSync } from "node:fs";
import { basename, relative, resolve } from "node:path";
import { yieldToEventLoop } from "../../../src/discovery/pacing.ts";
import { LOCK_FILE } from "../../../src/discovery/settings/lock-file.ts";
import type { ChangedFile } from "../../../src/domain/plans/changed-files.ts";
import { type Baseline, isBelow } from "../../bundle/baseline.ts";
import { type Entry, isUnchanged, type Snapshot } from "../../bundle/snapshot.ts";
import { digestOf, readPlainFile } from "../../run-directory/untrusted.ts";
import { type CodeLayout, type Copy, originsOf } from "./code-layout.ts";

/** A larger file that was written counts as rewritten, whatever it holds. */
const MAX_COMPARED_BYTES = 64 * 2 ** 20;
const OWNER_EXECUTES = 0o100;

/** What the binary and Terragrunt keep for themselves, and the apply makes anew or does not run. */
const RECORDS = /^(terraform\.tfstate|environment|providers|modules\/modules\.json)$/;
const TERRAGRUNT_RECORDS = /^\.terragrunt-(source-version|source-manifest|module-manifest|init-required)$/;
/** Terragrunt's copies of units, and the units that it generates. */
const MADE_BY_TERRAGRUNT = /\/(\.terragrunt-(cache|stack)|[\w-]{27}\/[\w-]{27})\//;

export interface FileChange {
  /** Absolute. For a file in Terragrunt's copy, that of its original. */
  path: string;
  change: ChangedFile["change"] | "added";
  /** Differs with the file's new content or mode. */
  mark: string;
}

type Finding = FileChange["change"] | undefined;

/** Undefined when it is too large to compare. */
async function contentOf(path: string, { kind }: Entry): Promise<Buffer | undefined> {
  return kind === "link" ? readlinkSync(path, "buffer") : readPlainFile(path, MAX_COMPARED_BYTES);
}

async function markOf(path: string, entry: Entry | undefined, change: FileChange["change"]): Promise<string> {
  if (entry?.kind !== "file") return entry?.kind === "link" ? readlinkSync(path) : "";
  // Most new files are archives and logs, which differ each time. One that a resource uses shows in its changes.
  if (change === "added" && (entry.mode & OWNER_EXECUTES) === 0) return "";
  return `${entry.mode & 0o777} ${await digestOf(path)}`;
}

/** The files that an apply would find otherwise than they were checked out or downloaded. `after` is what the plan left. */
export async function changedFiles(baseline: Baseline, after: Snapshot, layout: CodeLayout): Promise<FileChange[]> {
  const { tree, checkedOut, downloaded } = baseline;
  const { copy, dataDirectory } = layout;
  const changes = new Map<string, FileChange>();
  const add = (change: FileChange["change"], path: string, mark: string): void =>
    void changes.set(path, { path, change, mark: `${changes.get(path)?.mark ?? ""}${mark}` });
  async function note(change: Finding, path: string, at = path): Promise<void> {
    if (change !== undefined) add(change, path, await markOf(at, after.get(baseline.nameOf(at)), change));
  }

  async function ofOriginal(path: string, before: Entry, now: Entry | undefined): Promise<Finding> {
    if (now === undefined || now.kind === "directory") return "deleted";
    const content = now.kind === before.kind ? await contentOf(path, now) : undefined;
    if (content === undefined || !baseline.isCommitted(relative(tree, path), content)) return "rewritten";
    return now.mode === before.mode ? undefined : "mode";
  }

  async function noteInCopy({ generates }: Copy, path: string, now: Entry, isDownload: boolean): Promise<void> {
    const [original] = originsOf(layout, path).flatMap((origin) =>
      origin === path ? [] : (baseline.file(origin) ?? []),
    );
    if (original === undefined && (isDownload || basename(path) === LOCK_FILE)) return;
    const content = now.kind === "file" ? await contentOf(path, now) : undefined;
    if (original !== undefined) {
      const isSame =
        content === undefined
          ? await isSameLargeFile(path, original.intact?.at)
          : baseline.held(original.path, content);
      const hasMode = (now.mode & OWNER_EXECUTES) === (original.mode & OWNER_EXECUTES);
      return note(isSame ? (hasMode ? undefined : "mode") : "rewritten", original.path, path);
    }
    const generated = content && generates(path, content);
    // Generated code has been compared with the plan file's.
    if (generated === "exact" || (generated && /\.(tf|tofu)(\.json)?$/.test(path))) return;
    return note("added", path);
  }

  const isRecord = (path: string): boolean =>
    RECORDS.test(relative(dataDirectory, path)) || TERRAGRUNT_RECORDS.test(basename(path));
  for (const [name, before] of new Map([...downloaded, ...checkedOut])) {
    const now = after.get(name);
    if (before.kind === "directory" || isUnchanged(before, now)) continue;
    await yieldToEventLoop();
    const path = baseline.pathOf(name);
    if (isBelow(tree, path) && !isRecord(path)) await note(await ofOriginal(path, before, now), path);
  }
  for (const [name, now] of after) {
    if (now.kind === "directory" || name === "plan" || name.startsWith("data/")) continue;
    const isKnown = checkedOut.has(name) || downloaded.has(name);
    if (isKnown && copy === null) continue;
    await yieldToEventLoop();
    const path = baseline.pathOf(name);
    if (isRecord(path)) continue;
    if (copy !== null && isBelow(copy.root, path)) await noteInCopy(copy, path, now, isKnown);
    else if (isKnown || basename(path) === LOCK_FILE || (copy !== null && MADE_BY_TERRAGRUNT.test(path))) continue;
    else await note("added", path);
  }
  for (const { from, to } of copy === null || copy.mayOmit ? [] : copy.layers) {
    const [source, target] = [baseline.nameOf(from), baseline.nameOf(to)];
    for (const [name, { kind }] of checkedOut) {
      const inside = kind === "file" && isBelow(source, name) ? name.slice(source.length) : undefined;
      // Terragrunt copies no hidden file.
      if (inside && !inside.includes("/.") && !after.has(target + inside))
        await note("deleted", from + inside, to + inside);
    }
  }
  for (const [seen, text] of Object.entries(copy?.variableFiles ?? {})) {
    const [path, content] = [resolve(baseline.fromRun(seen)), Buffer.from(text)];
    const [original] = originsOf(layout, path).flatMap((origin) => baseline.file(origin)?.path ?? []);
    if (original === undefined ? copy?.generates(path, content) === "exact" : baseline.held(original, content))
      continue;
    if (original === undefined) add("added", path, "");
    else add("rewritten", original, hash("sha256", content));
  }
  return [...changes.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
}

async function isSameLargeFile(path: string, original: string | undefined): Promise<boolean> {
  return original !== undefined && (await digestOf(path)) === (await digestOf(original));
}
