import type { Dirent, Stats } from "node:fs";
import { lstat, readdir } from "node:fs/promises";
import { join, posix } from "node:path";
import { unlessMissing } from "../faults.ts";
import type { Contents, Member } from "./contents.ts";
import { PackageRefused, quoted } from "./refusal.ts";
import { PACKAGE_DIRECTORY } from "./root.ts";

/** What to add to the checkout, parents first. Paths and links' targets are from its root, and no path exists yet. */
export type Placement = Map<string, Member>;

const DIRECTORY: Member = { kind: "directory" };

function kindOf(found: Stats | Dirent): Member["kind"] {
  return found.isDirectory() ? "directory" : found.isSymbolicLink() ? "link" : "file";
}

/** Reviewers cannot see the package, so they would not know that its resources had been left out. */
function checkReplaceable(path: string): void {
  const [, stem] = /([^/]*)\.(?:tf|tofu)(?:\.json)?$/.exec(path) ?? [];
  if (stem === undefined || /^(backend|providers?)$/.test(stem)) return;
  throw new PackageRefused(
    `The repository's ${quoted(path)} would replace the package's file of that name.`,
    "Rename it, or make it an `_override.tf`. Only `backend.tf`, `provider.tf` and `providers.tf` may be replaced.",
  );
}

/** A file or a link can stand in for either, and directories merge. Anything else has no meaning. */
function checkAgreement(path: string, ours: Member["kind"], theirs: Member["kind"]): void {
  if (ours !== "directory" && theirs !== "directory") return checkReplaceable(path);
  if (ours === theirs) return;
  const summary =
    ours === "link"
      ? `The package would be written through the repository's link ${quoted(path)}.`
      : `The repository has a ${ours} at ${quoted(path)}, where the package needs a ${theirs}.`;
  throw new PackageRefused(summary, "Remove or rename it in the repository.");
}

function under(directory: string, contents: Contents): Placement {
  const moved = (member: Member): Member =>
    member.kind === "link" ? { ...member, target: posix.join(directory, member.target) } : member;
  return new Map([...contents].map(([path, member]) => [posix.join(directory, path), moved(member)]));
}

/** The repository's files stay where they are, so that its own links and `var_files` still find them. */
async function linkOwnFiles(tree: string, from: string, to: string, placement: Placement): Promise<void> {
  for (const entry of (await unlessMissing(readdir(join(tree, from), { withFileTypes: true }))) ?? []) {
    const [own, path] = [posix.join(from, entry.name), posix.join(to, entry.name)];
    const theirs = placement.get(path)?.kind;
    if (theirs !== undefined) checkAgreement(own, kindOf(entry), theirs);
    if (theirs === "directory") await linkOwnFiles(tree, own, path, placement);
    else placement.set(path, { kind: "link", target: own });
  }
}

/** Looks at the checkout and changes nothing. What the repository has in the stack's directory wins. */
export async function placementOf(
  contents: Contents,
  { tree, stackPath, moduleDir }: { tree: string; stackPath: string; moduleDir: string | null },
): Promise<Placement> {
  const base = moduleDir === null ? stackPath : posix.join(stackPath, PACKAGE_DIRECTORY);
  const parts = base.split("/").filter((part) => part !== ".");
  if (posix.isAbsolute(base) || parts.includes("..")) throw new Error("The stack's path leaves the repository.");
  const parents = parts.map((_, index): [string, Member] => [parts.slice(0, index + 1).join("/"), DIRECTORY]);
  const placement: Placement = new Map([...parents, ...under(base, contents)]);

  // Parents come first, so no path is looked up through a link.
  const present = new Set(["."]);
  for (const [path, { kind }] of placement) {
    const ours = present.has(posix.dirname(path)) ? await unlessMissing(lstat(join(tree, path))) : undefined;
    if (ours === undefined) continue;
    if (moduleDir !== null && path === base) {
      const summary = `The repository has ${quoted(base)}, which is where the package is unpacked.`;
      throw new PackageRefused(summary, "Remove or rename it in the repository.");
    }
    checkAgreement(path, kindOf(ours), kind);
    present.add(path);
    placement.delete(path);
  }
  if (moduleDir !== null) await linkOwnFiles(tree, stackPath, posix.join(base, moduleDir), placement);
  return placement;
}
