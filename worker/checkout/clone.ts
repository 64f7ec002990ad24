import { createHash } from "node:crypto";
import { mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { chmod, constants, copyFile, lstat, unlink } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { gitFault, type GitRemote, GitUnreachable } from "../../src/discovery/git/git.ts";
import { type Contents, contentsOf, type Part } from "../../src/discovery/git/git-contents.ts";
import { type GitSettings, writeGitDirectory } from "../../src/discovery/git/git-directory.ts";
import { isNeeded } from "../../src/discovery/git/git-needs.ts";
import type { Code } from "../../src/domain/stacks/stack.ts";
import { type Checked, refusal } from "../../src/domain/text/problem.ts";
import { code, shorten } from "../../src/domain/text/text.ts";
import { realOrNothing } from "../run-directory/untrusted.ts";
import type { GitRepository } from "./git-repository.ts";
import type { PackLinks } from "./pack-links.ts";

const MAX_CHECKOUT_BYTES = 2 * 1024 ** 3;
/**
 * A stack also gets the LFS files that it is not known to read, since a script may, unless they total more than this.
 */
export const MAX_SPARE_LFS_BYTES = 512 * 1024 ** 2;

const DONE = { ok: true, value: undefined } as const;

/** All that a checkout is made from. It is valid only inside the `GitCache.use` that gave its repository. */
export interface Clone extends Contents<GitRepository> {
  /** A hash of all that decides the checkout's contents. */
  id: string;
  /** For each part, as a packed-refs file. */
  refs: readonly Buffer[];
  /** The one that is checked out. Without it, HEAD is detached. */
  branch: string | undefined;
  /** The LFS files that are left out. None is ever a pointer. */
  omitted: ReadonlySet<string>;
}

export interface Destination {
  tree: string;
  /** Where the packs are linked. They may be the cache's own files, so no run may write or own this directory. */
  history: string;
  /** Where `tree` will be moved to, if anywhere. */
  finalTree?: string;
  /** The commit of the checkout that is there already, whose `updateKey` is the same. */
  holding?: string | undefined;
}

/** Throws `GitUnreachable`. */
export async function prepareClone(
  repository: GitRepository,
  source: Code,
  needs?: readonly string[],
): Promise<Checked<Clone>> {
  await repository.fetch(source.head === null ? [source.base] : [source.base, source.head]);
  // Both run at once, and are awaited even if one fails, since neither may run on after `GitCache.use` has returned.
  const describing = repository.commit(source).then((made) => (made.ok ? contentsOf(repository, made.value) : made));
  const listing = repository.tags(`${source.base} ${source.head}`);
  await Promise.allSettled([describing, listing]);
  const [described, tags] = [await describing, [await listing]];
  if (!described.ok) return described;
  const { parts, entries, lfs, absent } = described.value;
  for (const [path, problem] of absent) if (isNeeded(needs, path)) throw new GitUnreachable(problem);
  for (const { source: inner, id, prefix } of parts.slice(1)) {
    const unlessNeeded = (fault: unknown): Buffer => {
      if (fault instanceof GitUnreachable && !isNeeded(needs, prefix.slice(0, -1))) return Buffer.alloc(0);
      throw fault;
    };
    tags.push(await inner.tags(id).catch(unlessNeeded));
  }

  const bytesOf = (paths: Iterable<string>): number =>
    [...paths].reduce((sum, path) => sum + (entries.get(path)?.size ?? 0), 0);
  const spare = [...lfs].filter((path) => !isNeeded(needs, path));
  const omitted = new Set(bytesOf(spare) > MAX_SPARE_LFS_BYTES ? spare : []);
  let bytes = -bytesOf(omitted);
  for (const { size } of entries.values()) bytes += size;
  if (bytes > MAX_CHECKOUT_BYTES) {
    return refusal(
      "The repository's files are larger than 2 GiB together, with its submodules and the LFS files that the stack may read.",
      "Move large files out of the repository, or into Git LFS and out of the stack's directory.",
    );
  }
  const { branch, lines } = branchesOf(repository.remote, source, parts[0].id);
  const refs = tags.map((packed, index) => (index === 0 ? Buffer.concat([packed, Buffer.from(lines)]) : packed));
  const hash = createHash("sha256").update(JSON.stringify([parts[0].id, [...absent.keys()], [...omitted]]));
  for (const packed of refs) hash.update(packed).update("\0");
  return { ok: true, value: { ...described.value, id: hash.digest("hex"), refs, branch, omitted } };
}

/** The pull request's two branches at the run's own commits, wherever they are by now, so its apply sees the same. */
function branchesOf({ branches }: GitRemote, { base, head }: Code, commit: string): { branch?: string; lines: string } {
  if (branches === undefined) return { lines: "" };
  const branch = head === null ? branches.base : branches.head;
  const refs = new Map<string, string>();
  if (branch !== null) refs.set(`heads/${branch}`, commit).set(`remotes/origin/${branch}`, head ?? base);
  // A fork's branch may be named as its base is, so the base comes last.
  refs.set(`remotes/origin/${branches.base}`, base).set("remotes/origin/HEAD", base);
  if ([...refs.keys()].some((name) => /[\s\p{Cc}]|\.\./u.test(name))) return { lines: "" };
  const lines = [...refs].map(([name, target]) => `${target} refs/${name}\n`).join("");
  return { ...(branch !== null && { branch }), lines };
}

/**
 * When two clones have the same defined key, git can update one to the other in place. The key holds the attributes,
 * since git does not rewrite an unchanged file when they change. Git cannot update LFS files and submodules, so those
 * give none.
 */
export function updateKey({ parts: [root], submodules, lfs }: Clone): string | undefined {
  return submodules.length + lfs.size === 0 ? `${root.source.remote.cloneUrl} ${root.rules}` : undefined;
}

/** Writes what `git clone --recurse-submodules` would. Throws `GitUnreachable`. */
export async function writeClone(clone: Clone, destination: Destination, packs: PackLinks): Promise<Checked<void>> {
  mkdirSync(destination.tree, { recursive: true });
  const tree = realpathSync.native(destination.tree);
  for (const [index, part] of clone.parts.entries()) {
    const [workTree, directory] = [join(tree, part.prefix.slice(0, -1)), join(tree, part.gitDirectory)];
    if (!isReal(workTree)) return cannotWrite(part.prefix);
    const history = join(destination.history, String(index));
    await packs.link(part.source.objects, history);
    const settings: GitSettings = [
      ["remote.origin.url", part.source.remote.cloneUrl],
      ["remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"],
      ...(part.links.length > 0 ? ([["submodule.active", "."]] as const) : []),
      ...(index > 0 ? ([["core.worktree", relative(directory, workTree)]] as const) : []),
    ];
    // Relative, so that the run's directory can move.
    const objects = relative(join(destination.finalTree ?? destination.tree, part.gitDirectory, "objects"), history);
    const head = index === 0 && clone.branch !== undefined ? `ref: refs/heads/${clone.branch}` : part.id;
    writeGitDirectory(directory, { head, objects, packedRefs: clone.refs[index] ?? Buffer.alloc(0), settings });
    if (index > 0) writeFileSync(join(workTree, ".git"), `gitdir: ${relative(workTree, directory)}\n`, { flag: "wx" });

    const env = { GIT_DIR: directory, GIT_WORK_TREE: workTree, GIT_OBJECT_DIRECTORY: part.source.objects };
    const written = await writeFiles(part, env, destination.holding);
    if (!written.ok) return written;
    const replaced = await replacePointers(part, env, clone.omitted);
    if (!replaced.ok) return replaced;
  }
  return DONE;
}

/** A crafted tree, or a file system that ignores case, can put a link where a directory should be. */
function isReal(path: string): boolean {
  return realOrNothing(path) === path;
}

function cannotWrite(path: string): Checked<never> {
  const summary = `The path ${code(shorten(path, 200))} cannot be checked out, since another file has its place.`;
  return refusal(summary, "Rename or remove one of them.");
}

type GitPlace = Record<"GIT_DIR" | "GIT_WORK_TREE" | "GIT_OBJECT_DIRECTORY", string>;

/** The git directory is as `writeClone` wrote it: no run has had it, and it names no filter and no hook. */
async function writeFiles(
  { source, id }: Part<GitRepository>,
  env: GitPlace,
  holding?: string,
): Promise<Checked<void>> {
  const trees = holding === undefined ? ["--reset", id] : ["-m", holding, id];
  const args = ["read-tree", "-u", "--no-recurse-submodules", ...trees];
  const result = await source.git.attempt(args, { env });
  if (/invalid path|File name too long/.test(result.stderr)) {
    const summary = "A path in the repository is too long, or is one that git refuses to check out.";
    return refusal(summary, "Clone the branch to see which, and rename it.");
  }
  const [encoding] =
    /(?<=^error: )failed to encode .*|true\/false are no valid working-tree.*/m.exec(result.stderr) ?? [];
  if (encoding !== undefined) {
    const summary = `Git cannot write a file as \`.gitattributes\` asks: ${code(shorten(encoding, 300))}.`;
    return refusal(summary, "Correct its `working-tree-encoding`.");
  }
  if (result.exitCode !== 0 || /^(error:|warning: unable to (?!access))/m.test(result.stderr))
    throw gitFault(args, result);
  return DONE;
}

async function replacePointers(
  { source, prefix, pointers }: Part<GitRepository>,
  env: GitPlace,
  omitted: ReadonlySet<string>,
): Promise<Checked<void>> {
  if (pointers.size === 0) return DONE;
  const files = [...pointers].map(([own, pointer]) => ({ ...pointer, own, path: prefix + own }));
  const wanted = files.filter(({ path }) => !omitted.has(path));
  const stored = await source.lfsObjects(wanted);
  const objects = new Map(wanted.map(({ own }, index) => [own, stored[index]]));
  for (const { own, path } of files) {
    const [target, object] = [join(env.GIT_WORK_TREE, own), objects.get(own)];
    if (!isReal(dirname(target))) return cannotWrite(path);
    const { mode } = await lstat(target);
    await unlink(target);
    if (object === undefined) continue;
    await copyFile(object, target, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
    await chmod(target, mode);
  }
  // So `git status` is clean with no git-lfs to turn each file into its pointer again.
  const input = files.map(({ own }) => `${own}\0`).join("");
  await source.git.text(["update-index", "-z", "--assume-unchanged", "--stdin"], { env, input });
  return DONE;
}
